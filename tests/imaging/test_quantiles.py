import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mammospark.imaging.quantiles import quantiles


@given(st.integers(1, 50), st.lists(st.floats(0, 1), min_size=1))
def test_they_are_numpys(count, shares):
    values = np.random.default_rng(count).standard_normal((count, 3), np.float32)
    np.testing.assert_allclose(quantiles(values, shares), np.quantile(values, shares), atol=1e-6)
