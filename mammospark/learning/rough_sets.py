"""Reducts of a decision table, and the feature weights that follow from them (Pawlak's rough sets).

The positive region is the set of rows whose values leave no doubt about their class. A reduct is a set of columns that
keeps all of it and has no column to spare. The core is what all reducts share.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mammospark.records import Mask

# Listing every reduct takes a table with an entry for each set of columns.
MOST_COLUMNS_LISTED = 20
SAMPLED_REDUCTS = 32


def discretise(values: NDArray[np.float64], bins: int) -> NDArray[np.intp]:
    """Each column as intervals that hold equally many rows. A column with no more values than `bins` keeps them apart.

    >>> discretise(np.array([[1.0, 5], [2, 5], [30, 5], [400, 7]]), 2).T.tolist()
    [[0, 0, 1, 1], [0, 0, 0, 1]]
    """
    table = np.empty(values.shape, np.intp)
    for index, column in enumerate(values.T):
        levels = np.unique(column)
        edges = levels if len(levels) <= bins else np.quantile(column, np.arange(1, bins) / bins)
        table[:, index] = np.searchsorted(edges, column)
    return table


def reducts(table: NDArray[np.intp], classes: NDArray[np.intp]) -> Mask:
    """One row for each reduct, true at its columns: all of them, or a fixed sample where the table is too wide."""
    if table.shape[1] <= MOST_COLUMNS_LISTED:
        return _all_reducts(table, classes)
    return _sampled_reducts(table, classes)


def reduct_weights(table: NDArray[np.intp], classes: NDArray[np.intp]) -> NDArray[np.float64]:
    """The share of reducts in which each column appears: 1 for the core, and 0 for a column that is never needed."""
    return np.asarray(reducts(table, classes).mean(axis=0))


def _certain(keys: NDArray[Any], classes: NDArray[np.intp]) -> Mask:
    """The positive region: rows whose key is shared by one class only."""
    _, first, block = np.unique(keys, axis=0 if keys.ndim > 1 else None, return_index=True, return_inverse=True)
    return np.asarray(np.bincount(block, classes != classes[first][block])[block] == 0)


def _all_reducts(table: NDArray[np.intp], classes: NDArray[np.intp]) -> Mask:
    bits = 1 << np.arange(table.shape[1])
    # Doubtful rows count as one more class: they must be told from certain rows, though not from each other.
    rows = np.unique(np.column_stack([table, np.where(_certain(table, classes), classes, -1)]), axis=0)
    values, decisions = rows[:, :-1], rows[:, -1]

    # A set of columns, as bits, fails if two rows that must be told apart agree on all of it. So do its subsets.
    fails = np.zeros(1 << len(bits), bool)
    for decision in np.unique(decisions)[:-1]:
        others = values[decisions > decision]
        for row in values[decisions == decision]:
            fails[(others == row) @ bits] = True
    for bit in bits:
        pairs = fails.reshape(-1, 2, bit)
        pairs[:, 0] |= pairs[:, 1]
    least = ~fails
    for bit in bits:
        least.reshape(-1, 2, bit)[:, 1] &= fails.reshape(-1, 2, bit)[:, 0]
    return np.asarray(np.flatnonzero(least)[:, None] & bits != 0)


def _sampled_reducts(table: NDArray[np.intp], classes: NDArray[np.intp]) -> Mask:
    """Drop columns in random orders for as long as the positive region stays whole; what is left is a reduct."""
    random = np.random.default_rng(0)
    # A row's key is a sum of random 64-bit terms, one for each cell, so dropping a column is one subtraction.
    terms = table.astype(np.uint64) * random.integers(2**64, size=table.shape[1], dtype=np.uint64)
    whole = terms.sum(axis=1)
    needed = _certain(whole, classes).sum()
    found = np.ones((SAMPLED_REDUCTS, table.shape[1]), bool)
    for kept in found:
        keys = whole
        for column in random.permutation(table.shape[1]):
            without = keys - terms[:, column]
            if _certain(without, classes).sum() == needed:
                keys, kept[column] = without, False
    return np.unique(found, axis=0)
