from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mammospark.imaging.calcifications.grouping import MEASURES, group, measures
from mammospark.imaging.calcifications.spots import Spots


def grouped(places, odds=1000.0):
    places = np.array(places, complex)
    return group(places, np.broadcast_to(odds, len(places)), np.full(len(places), 9.0), 10)


@pytest.mark.parametrize(
    ("places", "sizes"),
    [([], []), ([0, 1], []), ([0, 8, 8j], [3]), ([0, 11, 11j], []), ([0, 2, 2j, 30, 32, 30 + 2j, 31 + 1j], [4, 3])],
)
def test_a_cluster_is_three_in_a_square_centimetre(places, sizes):
    assert [len(cluster.members) for cluster in grouped(places)] == sizes


def test_two_bright_specks_do_not_make_a_cluster_of_noise():
    assert grouped([0, 1, 1j], [1500, 1500, 1]) == []


def test_a_long_duct_is_one_cluster():
    (duct,) = grouped(np.arange(30) * 1.5)
    assert len(duct.members) == 30


def test_more_closer_and_clearer_specks_are_more_evidence():
    def evidence(count=5, radius=3, odds=100.0):
        return grouped(radius * np.exp(2j * np.pi * np.arange(count) / count), odds)[0].evidence

    assert min(evidence(count=7), evidence(radius=1.5), evidence(odds=500.0)) > evidence()


@given(st.lists(st.tuples(st.floats(0, 40), st.floats(0, 40), st.floats(0, 1500)), max_size=25))
def test_clusters_share_no_speck_and_each_keeps_the_rule(specks):
    x, y, odds = np.reshape(specks, (-1, 3)).T
    found = grouped(x + 1j * y, odds)
    members = [index for cluster in found for index in cluster.members]
    assert len(members) == len(set(members))
    for cluster in found:
        assert any(max(np.ptp(x[[*three]]), np.ptp(y[[*three]])) <= 10 for three in combinations(cluster.members, 3))


def test_the_measures_of_a_rectangle():
    places, ones = np.array([0, 12, 5j, 12 + 5j, 6 + 2.5j]), np.ones(5)
    spots = Spots(places, ones, 0.1 * ones, np.array([0.2, 0.2, 0.4, 0.4, 0.3]), ones, ones, ones)
    measured = dict(zip((feature.name for feature in MEASURES), measures(spots, np.arange(5)), strict=True))
    assert measured == pytest.approx(
        {
            "count": 5,
            "extent_mm": 13,
            "area_mm2": 12 * 5 + 34 * 0.5 + np.pi * 0.5**2,
            "per_cm2": 3,
            "elongation": 12 / 5,
            "neighbour_distance_mm": (4 * 5 + 6.5) / 5,
            "speck_width_mm": 0.3,
            "speck_width_variation": 0.008**0.5 / 0.3,
            "contrast": 0.1,
            "contrast_variation": 0,
        },
        rel=0.03,
    )
