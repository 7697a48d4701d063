"""Enhancement, outlines, detection and features: arrays in, arrays out."""
