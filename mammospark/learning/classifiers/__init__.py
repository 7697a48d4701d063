"""One module for each classifier that a recipe can name, with `classifier(*, options) -> estimator`."""
