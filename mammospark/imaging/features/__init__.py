"""One module for each feature family that a recipe can name, with `measure(patch, mask, *, options) -> dict`."""
