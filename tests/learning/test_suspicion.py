import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from mammospark.learning.suspicion import Sightings, Suspicion, Verdicts

CHANCE = st.floats(0.01, 1)
DETECTION = st.tuples(CHANCE, st.none() | CHANCE, st.sampled_from(["mass", "calcification"]))
BREAST = st.lists(st.lists(DETECTION, max_size=3), min_size=1, max_size=3)
FITTED = st.builds(Suspicion, st.floats(0.5, 2), st.floats(0.5, 2), st.floats(-3, 3), st.floats(0, 1))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(FITTED, BREAST, BREAST, DETECTION)
def test_a_breast_stands_alone_in_any_order_and_more_evidence_never_lowers_it(suspicion, breast, other, found):
    more = [[*breast[0], found], *breast[1:]]
    _, own, turned, raised = suspicion(Sightings.of([other, breast, [view[::-1] for view in breast[::-1]], more]))
    assert own == suspicion(Sightings.of([breast]))[0]
    assert turned == pytest.approx(own)
    assert raised >= own


def lesions(random, malignant):
    """Two views of a confident detection, whose diagnosis is right more often than not."""
    return [[(random.uniform(0.6, 1), random.beta(*((4, 2) if malignant else (2, 4))), "mass")] for _ in range(2)]


def test_a_set_with_no_normal_breast_still_ranks_normal_ones_last():
    random, cancer = np.random.default_rng(0), np.arange(600) % 2 == 0
    fitted = Suspicion.fit(Sightings.of([lesions(random, one) for one in cancer]), Verdicts.of(range(600), cancer))
    normal = [[[(random.uniform(0.01, 0.1), random.random(), "mass")] for _ in range(2)] for _ in range(100)]
    scores = fitted(Sightings.of([*normal, *(lesions(random, True) for _ in range(100))]))
    assert roc_auc_score(np.arange(200) >= 100, scores) > 0.99


@pytest.mark.parametrize("sided", [True, False])
def test_clusters_that_say_nothing_here_are_learned_to_count_for_little(sided):
    random, cancer = np.random.default_rng(1), np.arange(800) % 4 == 0
    seen = Sightings.of(
        [[[*view, (random.random(), None, "calcification")] for view in lesions(random, one)] for one in cancer]
    )
    study = np.arange(800) // 2
    cases = Verdicts.of(range(800), cancer) if sided else Verdicts.of(study, study % 2 == 0)
    fitted = Suspicion.fit(seen, cases)
    assert fitted.calcification < -1
    assert roc_auc_score(cancer, fitted(seen)) > roc_auc_score(cancer, Suspicion()(seen)) + 0.02
