"""Linear discriminant analysis: one hyperplane, which is hard to overfit on a small sample (Lee et al. 2010)."""

from __future__ import annotations

from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

VERSION = 1


def classifier(*, shrinkage: bool = False) -> LinearDiscriminantAnalysis:
    """Fisher's plain discriminant, as in the paper. Ledoit-Wolf `shrinkage` is for recipes with many features."""
    return LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto" if shrinkage else None)
