"""What a whole mammogram shows: the breast, its muscle, its thickness, and reasons to doubt the picture."""

from mammospark.imaging.anatomy.silhouette import PIXEL_MM
from mammospark.imaging.anatomy.surveying import Breast, survey

__all__ = ["PIXEL_MM", "Breast", "survey"]
VERSION = 1
