"""Support vector machines with a Gaussian kernel: one for measured features, one for an encoder's."""

from __future__ import annotations

from sklearn.svm import SVC

VERSION = 1


def classifier() -> SVC:
    return SVC(C=1.0, gamma="auto")
