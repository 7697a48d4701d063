"""Generated mammograms and ultrasound images with known lesions. They test software, and say nothing of patients."""

from mammospark.imaging.phantoms.echo import ULTRASOUND_SHAPE, ULTRASOUND_VIEWS, ultrasound
from mammospark.imaging.phantoms.tissue import Phantom
from mammospark.imaging.phantoms.xray import MAMMOGRAM_SHAPE, MAMMOGRAM_VIEWS, mammogram

__all__ = [
    "MAMMOGRAM_SHAPE",
    "MAMMOGRAM_VIEWS",
    "ULTRASOUND_SHAPE",
    "ULTRASOUND_VIEWS",
    "Phantom",
    "mammogram",
    "ultrasound",
]
