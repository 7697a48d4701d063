"""BI-RADS shape and margin, predicted from the image."""

from __future__ import annotations

import pandas as pd
from sklearn.linear_model import LogisticRegression

LEAST_EXAMPLES = 10


def fit_descriptor(scaled: pd.DataFrame, terms: pd.Series) -> LogisticRegression | None:
    """None unless two terms each have enough examples. Rows with a rarer term, or none, are left out."""
    counts = terms.value_counts()
    usable = terms.isin(counts.index[counts >= LEAST_EXAMPLES]).to_numpy()
    if terms[usable].nunique() < 2:
        return None
    # The penalty grows with the number of features, so that it suits twelve as it does twelve hundred.
    model = LogisticRegression(C=min(3 / scaled.shape[1], 1.0), max_iter=500)
    return model.fit(scaled.to_numpy()[usable], terms[usable].to_numpy(str))
