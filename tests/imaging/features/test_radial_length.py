import numpy as np
import pytest

from mammospark.imaging.features.radial_length import FEATURES, measure
from mammospark.records import Box, Patch

Y, X = np.mgrid[-200:201, -200:201]
PATCH = Patch(np.zeros(X.shape, np.float32), Box(0, 0, 401, 401))


def test_a_square_has_the_moments_that_calculus_gives():
    # Along a side the length is sqrt((1 + t²) / 2), for t from -1 to 1.
    values = measure(PATCH, (np.abs(X - 20) <= 100) & (np.abs(Y + 30) <= 100), points=1024)
    mean = (np.sqrt(2) + np.arcsinh(1)) / 2 / np.sqrt(2)
    expected = {
        "mean": mean,
        "moment_1": mean,
        "moment_2": 2 / 3,
        "moment_4": 7 / 15,
        "central_moment_2": 2 / 3 - mean**2,
        "deviation": np.sqrt(2 / 3 - mean**2),
        "roughness": 8 * (1 - np.sqrt(0.5)) / 1024,
        "zero_crossings": 8,
    }
    assert {name: values[name] for name in expected} == pytest.approx(expected, rel=1e-3)


def test_a_disc_has_one_length():
    values = measure(PATCH, np.hypot(X, Y) < 150)
    assert values["mean"] > 0.995 and values["deviation"] < 0.003


@pytest.mark.parametrize("lobes", [2, 5, 9])
@pytest.mark.parametrize("radius", [40, 150])
def test_each_lobe_crosses_the_mean_twice_at_any_size(lobes, radius):
    flower = np.hypot(X, Y) < radius * (1 + 0.25 * np.cos(lobes * np.arctan2(Y, X)))
    assert measure(PATCH, flower)["zero_crossings"] == 2 * lobes


@pytest.mark.parametrize("length", [1, 30])
def test_a_point_or_a_line_has_no_shape(length):
    values = measure(PATCH, (Y == 0) & (X >= 0) & (length > X))
    assert list(values) == [feature.name for feature in FEATURES]
    assert np.isnan(list(values.values())).all()
