"""One module for each enhancement that a recipe can name, with `enhance(patch, *, options) -> Patch`."""
