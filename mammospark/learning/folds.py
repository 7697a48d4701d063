"""Splitting by patient."""

from __future__ import annotations

import hashlib

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

FOLDS = 5


def linked_patients(patients: ArrayLike, images: ArrayLike) -> NDArray[np.object_]:
    """One name for all patients who share an image, so that copies stay on one side of every split.

    >>> linked_patients(["b", "a", "b", "c"], ["x", "x", "y", "z"]).tolist()
    ['a', 'a', 'a', 'c']
    """
    names, patient = np.unique(np.asarray(patients, object), return_inverse=True)
    image = pd.factorize(np.asarray(images, object))[0] + len(names)
    nodes = int(image.max()) + 1
    component = connected_components(coo_array((np.ones(len(patient)), (patient, image)), (nodes, nodes)), False)[1]
    first = pd.Series(np.arange(len(names))).groupby(component[: len(names)]).transform("min").to_numpy()
    return names[first[patient]]


def assign_folds(patients: ArrayLike, malignant: ArrayLike, folds: int = FOLDS, seed: int = 0) -> NDArray[np.int64]:
    """A fold for each row: patients are dealt round by their worst label (NaN for none), in any order of rows."""
    rows = pd.DataFrame({"patient": np.asarray(patients), "label": np.asarray(malignant, float)})
    deck = rows.groupby("patient").max().reset_index()
    deck["shuffle"] = [hashlib.sha256(f"{seed} {patient}".encode()).hexdigest() for patient in deck["patient"]]
    order = deck.sort_values(["label", "shuffle"])["patient"]
    return pd.Index(order).get_indexer(rows["patient"]).astype(np.int64) % folds


def folds_by_value(patients: ArrayLike, values: ArrayLike) -> NDArray[np.int64]:
    """One fold for each value, such as a device. A patient with several goes whole to her commonest one."""
    rows = pd.DataFrame({"patient": np.asarray(patients), "value": np.asarray(values)})
    commonest = rows.groupby("patient")["value"].transform(lambda own: own.mode().iloc[0])
    return pd.factorize(commonest, sort=True)[0].astype(np.int64)
