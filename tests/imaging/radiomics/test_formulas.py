"""Each feature, by its name, against scipy, scikit-image or the formula as IBSI prints it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from skimage.feature import graycoprops

from mammospark.imaging.features import glcm, gldzm, glrlm, glszm, histogram, ngldm, ngtdm, statistics
from mammospark.imaging.radiomics import matrices
from mammospark.records import Box, Patch

LEVELS = 7
seeds = st.integers(0, 10_000)


def measured(family, grey, **options):
    return family.measure(Patch((grey / 255).astype(np.float32), Box.around(grey > 0)), grey > 0, **options)


def level_map(seed):
    """Level 3 is absent, and the last column lies outside the lesion."""
    grey = np.random.default_rng(seed).choice(np.int32([0, 1, 1, 2, 4, 5, 6, 7]), (9, 11))
    grey[0, :2], grey[:, -1] = (1, LEVELS), 0
    return grey


def bits(shares):
    return stats.entropy(np.ravel(shares), base=2)


def described(values):
    p10, p25, median, p75, p90 = np.percentile(values, [10, 25, 50, 75, 90])
    middle = values[(p10 <= values) & (values <= p90)]
    return {
        "mean": values.mean(),
        "variance": values.var(),
        "skewness": stats.skew(values),
        "kurtosis": stats.kurtosis(values),
        "median": median,
        "minimum": values.min(),
        "p10": p10,
        "p90": p90,
        "maximum": values.max(),
        "interquartile_range": stats.iqr(values),
        "range": np.ptp(values),
        "mean_absolute_deviation": np.abs(values - values.mean()).mean(),
        "robust_mean_absolute_deviation": np.abs(middle - middle.mean()).mean(),
        "median_absolute_deviation": np.abs(values - median).mean(),
        "coefficient_of_variation": stats.variation(values),
        "quartile_coefficient_of_dispersion": (p75 - p25) / (p75 + p25),
    }


@given(seeds, st.integers(5, 60))
def test_statistics(seed, pixels):
    values = np.random.default_rng(seed).integers(1, 256, (1, pixels))
    expected = described(values[0]) | {"energy": (values**2).sum(), "root_mean_square": np.sqrt((values**2).mean())}
    assert measured(statistics, values) == pytest.approx(expected)


@given(seeds)
def test_histogram(seed):
    grey = level_map(seed)
    values = grey[grey > 0]
    counts = np.bincount(values)[1:]
    gradient = np.gradient(counts)
    expected = described(values) | {
        "mode": min(np.flatnonzero(counts == counts.max()) + 1, key=lambda level: abs(level - values.mean())),
        "entropy": bits(counts),
        "uniformity": ((counts / counts.sum()) ** 2).sum(),
        "maximum_gradient": gradient.max(),
        "maximum_gradient_level": gradient.argmax() + 1,
        "minimum_gradient": gradient.min(),
        "minimum_gradient_level": gradient.argmin() + 1,
    }
    assert measured(histogram, grey, levels=LEVELS) == pytest.approx(expected)


def haralick(counts):
    p = counts / counts.sum()
    i, j = np.indices(p.shape) + 1
    gap, total, margin = np.abs(i - j), i + j, p.sum(axis=0)
    centred, independent = total - (p * total).sum(), np.outer(margin, margin)
    hxy1 = -(p[p > 0] * np.log2(independent[p > 0])).sum()

    def scikit(name):
        return graycoprops(counts[:, :, None, None], name).item()

    return {
        "joint_maximum": p.max(),
        "joint_average": scikit("mean") + 1,
        "joint_variance": scikit("variance"),
        "joint_entropy": bits(p),
        "difference_average": (p * gap).sum(),
        "difference_variance": (p * (gap - (p * gap).sum()) ** 2).sum(),
        "difference_entropy": bits(np.bincount(gap.ravel(), p.ravel())),
        "sum_average": (p * total).sum(),
        "sum_variance": (p * centred**2).sum(),
        "sum_entropy": bits(np.bincount(total.ravel(), p.ravel())),
        "angular_second_moment": scikit("ASM"),
        "contrast": scikit("contrast"),
        "dissimilarity": scikit("dissimilarity"),
        "inverse_difference": (p / (1 + gap)).sum(),
        "normalised_inverse_difference": (p / (1 + gap / LEVELS)).sum(),
        "inverse_difference_moment": scikit("homogeneity"),
        "normalised_inverse_difference_moment": (p / (1 + gap**2 / LEVELS**2)).sum(),
        "inverse_variance": (p[gap > 0] / gap[gap > 0] ** 2).sum(),
        "correlation": scikit("correlation"),
        "autocorrelation": (p * i * j).sum(),
        "cluster_tendency": (p * centred**2).sum(),
        "cluster_shade": (p * centred**3).sum(),
        "cluster_prominence": (p * centred**4).sum(),
        "information_correlation_1": (bits(p) - hxy1) / bits(margin),
        "information_correlation_2": np.sqrt(1 - np.exp(-2 * (bits(independent) - bits(p)))),
    }


def emphases(counts, pixels, small, large, extent):
    p = counts / counts.sum()
    i, j = np.indices(p.shape) + 1
    return {
        f"{small}_emphasis": (p / j**2).sum(),
        f"{large}_emphasis": (p * j**2).sum(),
        "low_grey_level_emphasis": (p / i**2).sum(),
        "high_grey_level_emphasis": (p * i**2).sum(),
        f"{small}_low_grey_level_emphasis": (p / i**2 / j**2).sum(),
        f"{small}_high_grey_level_emphasis": (p * i**2 / j**2).sum(),
        f"{large}_low_grey_level_emphasis": (p / i**2 * j**2).sum(),
        f"{large}_high_grey_level_emphasis": (p * i**2 * j**2).sum(),
        "grey_level_non_uniformity": (counts.sum(axis=1) ** 2).sum() / counts.sum(),
        "normalised_grey_level_non_uniformity": (p.sum(axis=1) ** 2).sum(),
        f"{extent}_non_uniformity": (counts.sum(axis=0) ** 2).sum() / counts.sum(),
        f"normalised_{extent}_non_uniformity": (p.sum(axis=0) ** 2).sum(),
        "percentage": counts.sum() / pixels,
        "grey_level_variance": (p * (i - (p * i).sum()) ** 2).sum(),
        f"{extent}_variance": (p * (j - (p * j).sum()) ** 2).sum(),
        "entropy": bits(p),
    }


def averaged(tables):
    return {name: np.mean([table[name] for table in tables]) for name in tables[0]}


@pytest.mark.parametrize(("seed", "distance"), [(0, 1), (1, 1), (2, 2)])
def test_cooccurrence_averaged_and_merged(seed, distance):
    grey = level_map(seed)
    counts, options = matrices.cooccurrence(grey, LEVELS, distance), {"levels": LEVELS, "distance": distance}
    assert measured(glcm, grey, **options) == pytest.approx(averaged([haralick(one) for one in counts]))
    assert measured(glcm, grey, aggregation="merged", **options) == pytest.approx(haralick(counts.sum(axis=0)))


@given(seeds)
def test_run_lengths_averaged_and_merged(seed):
    grey, words = level_map(seed), ("short_run", "long_run", "length")
    counts, pixels = matrices.run_lengths(grey, LEVELS), (grey > 0).sum()
    apart, merged = averaged([emphases(c, pixels, *words) for c in counts]), emphases(sum(counts), 4 * pixels, *words)
    assert measured(glrlm, grey, levels=LEVELS) == pytest.approx(apart)
    assert measured(glrlm, grey, levels=LEVELS, aggregation="merged") == pytest.approx(merged)


def test_a_hand_worked_target():
    grey = np.ones((5, 5), int)
    grey[1:4, 1:4], grey[2, 2] = 2, 1
    sizes = np.zeros((2, 16))
    sizes[0, 15] = sizes[1, 7] = sizes[0, 0] = 1
    distances = np.array([[1, 0, 1], [0, 1, 0]])
    # The outer ring's pixels have 2 neighbours like themselves, or 3 beside a corner; the inner ring's 2 or 4.
    dependences = np.array([[1, 0, 8, 8, 0], [0, 0, 4, 0, 4]])
    assert measured(glszm, grey, levels=2) == pytest.approx(emphases(sizes, 25, "small_zone", "large_zone", "size"))
    assert measured(gldzm, grey, levels=2) == pytest.approx(
        emphases(distances, 25, "small_distance", "large_distance", "distance")
    )
    assert measured(ngldm, grey, levels=2) == pytest.approx(
        emphases(dependences, 25, "low_dependence", "high_dependence", "dependence") | {"energy": 161 / 625}
    )


def test_hand_worked_tone_differences():
    # Levels 1 and 3 have shares 1/3 and 2/3, and summed differences 2 and 1.
    expected = {"coarseness": 3 / 4, "contrast": 8 / 9, "busyness": 2 / 5, "complexity": 16 / 9, "strength": 8 / 3}
    assert measured(ngtdm, np.array([[1, 3, 3]]), bin_width=1) == pytest.approx(expected)
