"""What a whole mammogram shows: the breast, its muscle, its thickness, and reasons to doubt the picture."""

from mammospark.imaging.anatomy.surveying import PIXEL_MM, Breast, survey

__all__ = ["PIXEL_MM", "Breast", "survey"]
