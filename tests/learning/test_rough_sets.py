from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from mammospark.learning.rough_sets import reduct_weights, reducts


def as_sets(found):
    return {frozenset(np.flatnonzero(row).tolist()) for row in found}


def positive_region(table, classes, columns):
    keys = [tuple(row[list(columns)]) for row in table]
    return {i for i, key in enumerate(keys) if len({c for k, c in zip(keys, classes, strict=True) if k == key}) == 1}


def is_reduct(table, classes, columns):
    whole = positive_region(table, classes, range(table.shape[1]))
    return positive_region(table, classes, columns) == whole and all(
        positive_region(table, classes, set(columns) - {column}) != whole for column in columns
    )


def test_a_table_worked_by_hand():
    # Pairs of unlike class differ in: rows 0 and 2, {a}; 0 and 3, {b, c}; 1 and 2, {a, d}; 1 and 3, {b, c, d}.
    # A reduct meets each of those sets: a and (b or c). So a is the core, and d is never needed.
    table = np.array([[0, 0, 0, 0], [0, 0, 0, 1], [1, 0, 0, 0], [0, 1, 1, 0]])
    classes = np.array([0, 0, 1, 1])
    assert as_sets(reducts(table, classes)) == {frozenset({0, 1}), frozenset({0, 2})}
    assert reduct_weights(table, classes).tolist() == [1, 0.5, 0.5, 0]


@given(arrays(np.intp, (9, 5), elements=st.integers(0, 1), fill=st.nothing()), st.integers(0, 1000))
def test_reducts_are_those_of_the_definition_even_where_rows_contradict_each_other(table, seed):
    classes = np.random.default_rng(seed).integers(0, 3, 9)
    subsets = [frozenset(columns) for size in range(6) for columns in combinations(range(5), size)]
    assert as_sets(reducts(table, classes)) == {columns for columns in subsets if is_reduct(table, classes, columns)}


def test_a_wide_table_gives_true_reducts_and_keeps_its_core():
    table = np.random.default_rng(0).integers(0, 3, (24, 30))
    classes = np.arange(24) % 2
    table[1] = table[0]
    table[1, 7] += 1
    found = as_sets(reducts(table, classes))
    assert len(found) > 10
    assert all(is_reduct(table, classes, columns) for columns in found)
    assert np.flatnonzero(reduct_weights(table, classes) == 1).tolist() == [7]
