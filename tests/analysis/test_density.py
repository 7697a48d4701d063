import cv2
import numpy as np
import pytest
import skops.io
from sklearn.metrics import cohen_kappa_score

from mammospark.analysis import density
from mammospark.imaging.anatomy import survey
from mammospark.records import Frame, Greyscale, InputError, Spacing

ROWS, COLUMNS = np.mgrid[:400, :260] * 0.4


def breast_with(share, seed=0, *, gland=0.15, gain=1.0, muscle=False, negative=False):
    """A breast in which gland covers this share of the tissue, in patches that keep away from the skin."""
    random = np.random.default_rng(seed)
    under_skin = 75 - np.hypot(COLUMNS, np.maximum(ROWS - 80, 0) if muscle else ROWS - 80)
    wedge = muscle & (COLUMNS / 40 + ROWS / 90 < 1)
    tissue = (under_skin > 0) & ~wedge
    patches = cv2.resize(random.normal(0, 1, (12, 8)), (260, 400), interpolation=cv2.INTER_CUBIC)
    tendency = patches + np.minimum(under_skin, 20) / 4
    dense = tissue & (tendency > np.quantile(tendency[tissue], 1 - share))
    thickness = np.sqrt(1 - (1 - np.clip(under_skin / 8, 0, 1)) ** 2)
    grey = gain * thickness * (0.35 + gland * dense + 0.2 * wedge + random.normal(0, 0.01, dense.shape))
    pixels = (np.clip(1 - grey if negative else grey, 0, 1) * 4095).astype(np.uint16)
    return survey(Frame(pixels, Greyscale((0, 4095), (0, 1)), "MG", Spacing(0.4, 0.4)))


@pytest.mark.parametrize("muscle", [False, True])
@pytest.mark.parametrize("gland", [0.1, 0.2])
@pytest.mark.parametrize("share", [0, 0.1, 0.25, 0.4, 0.55, 0.7])
def test_percent_is_the_share_that_gland_covers(share, gland, muscle):
    # Past a half, little fat is left to measure the gland against.
    slack = 6 if share < 0.5 else 13
    assert density.percent(breast_with(share, gland=gland, muscle=muscle)) == pytest.approx(100 * share, abs=slack)


def test_a_slow_start_to_the_rise_in_brightness_under_the_skin_is_not_gland():
    under_skin = np.clip(75 - np.hypot(COLUMNS, ROWS - 80), 0, None)
    grey = 0.05 * (under_skin > 0) + 0.5 * np.sin(np.minimum(under_skin / 24, 1) * np.pi / 2) ** 3
    frame = Frame((grey * 4095).astype(np.uint16), Greyscale((0, 4095), (0, 1)), "MG", Spacing(0.4, 0.4))
    assert density.percent(survey(frame)) < 3


def test_percent_does_not_depend_on_gain():
    assert density.percent(breast_with(0.3, gain=0.4)) == pytest.approx(density.percent(breast_with(0.3)), abs=0.2)


def test_a_negative_is_measured_as_its_positive():
    assert density.sample(breast_with(0.3, negative=True)) == pytest.approx(density.sample(breast_with(0.3)), abs=0.05)


@pytest.fixture(scope="module")
def cohort():
    classes = np.tile([1, 2, 2, 3, 4], 12)
    shares = np.array([0, 0.05, 0.2, 0.4, 0.6])[classes] + np.random.default_rng(0).uniform(-0.04, 0.04, 60)
    return np.array([density.sample(breast_with(share, seed)) for seed, share in enumerate(shares)]), classes


def test_the_grade_learned_on_some_breasts_holds_for_others(cohort):
    samples, classes = cohort
    grades = density.grade(samples[40:], density.fit(samples[:40], classes[:40]))
    assert cohen_kappa_score(np.round(grades), classes[40:], weights="linear") > 0.8
    assert len(set(grades)) > 12


def test_each_class_is_called_as_often_as_it_was_labelled_even_when_the_labels_are_noisy():
    random = np.random.default_rng(0)
    samples = random.normal(size=(1000, density.FEATURE_COUNT))
    classes = 1 + np.digitize(samples[:, 0] + random.normal(size=1000), [-1, 0.5, 2])
    called = np.round(density.grade(samples, density.fit(samples, classes))).astype(int)
    assert np.bincount(called) == pytest.approx(np.bincount(classes), abs=1)


def test_a_class_that_was_never_labelled_is_never_called(cohort):
    samples, classes = cohort
    seen = np.isin(classes, (1, 3))
    assert set(np.round(density.grade(samples, density.fit(samples[seen], classes[seen])))) == {1, 3}


def test_a_blank_image_has_no_density_and_teaches_nothing(cohort):
    samples, classes = cohort
    blank = breast_with(0.3, gain=0)
    fitted = density.fit(np.vstack([samples, density.sample(blank)]), np.append(classes, 4))
    assert np.isnan([density.percent(blank), *density.grade(density.sample(blank), fitted)]).all()
    assert np.array_equal(fitted.weights, density.fit(samples, classes).weights)


def test_a_stored_grader_grades_the_same(cohort):
    fitted = density.fit(*cohort)
    loaded = skops.io.loads(skops.io.dumps(fitted), trusted=["mammospark.analysis.density.Grader"])
    assert np.array_equal(density.grade(cohort[0], loaded), density.grade(cohort[0], fitted))


@pytest.mark.parametrize(
    ("classes", "cause"),
    [([], "label more"), ([1, 2, 3], "label more"), ([2] * 20, "two classes"), ([0, 1] * 10, "1 to 4")],
)
def test_labels_that_cannot_teach_are_refused(cohort, classes, cause):
    with pytest.raises(InputError, match=cause):
        density.fit(cohort[0][: len(classes)], np.array(classes))
