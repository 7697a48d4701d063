"""One module for each detector that a recipe can name, with `detect(frame, fitted, *, options) -> detections`."""
