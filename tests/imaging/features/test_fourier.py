import numpy as np
import pytest
from scipy.stats import entropy

from mammospark.imaging.features.fourier import measure
from mammospark.records import Box, Patch

Y, X = np.mgrid[-200:201, -200:201]
PATCH = Patch(np.zeros(X.shape, np.float32), Box(0, 0, 401, 401))


@pytest.mark.parametrize(
    "square", [(np.abs(X - 50) <= 20) & (np.abs(Y) <= 20), np.abs(X) + np.abs(Y + 10) <= 150], ids=["upright", "turned"]
)
def test_a_square_has_its_known_series_at_any_place_size_and_angle(square):
    # Only the harmonics 1, -3, 5, -7, ... are present, with sizes of 1 / k².
    sizes = np.zeros(1023)
    sizes[:256] = 1 / np.arange(1, 512, 2) ** 2
    expected = {"mean": sizes.mean(), "variance": sizes.var(), "energy": np.pi**4 / 96}
    assert measure(PATCH, square, points=1024) == pytest.approx(expected | {"entropy": entropy(sizes**2, base=2)}, 2e-3)


def test_a_disc_has_all_its_energy_in_the_fundamental():
    values = measure(PATCH, np.hypot(X, Y) < 150)
    assert (values["energy"], values["entropy"]) == pytest.approx((1, 0), abs=0.005)


def test_a_point_has_no_descriptors():
    assert np.isnan(list(measure(PATCH, np.hypot(X, Y) == 0).values())).all()
