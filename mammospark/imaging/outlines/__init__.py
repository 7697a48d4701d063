"""One module for each outline method that a recipe can name, with `outline(patch, *, options) -> Mask`."""
