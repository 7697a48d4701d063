"""Computer-aided detection and diagnosis for archives of mammograms and breast ultrasound."""

__version__ = "0.1.0"
