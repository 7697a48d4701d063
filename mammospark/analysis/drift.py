"""How new frames differ from those that a model trained on."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd
from scipy.stats import ks_2samp

MEASURES = {
    "row_spacing_mm": "pixel size",
    "dense_percent": "dense area",
    "confidence": "the best detection's confidence",
    "detections": "the number of detections",
}
LEAST_FRAMES = 10
NOTABLE = 0.3


@dataclass(frozen=True)
class Drift:
    figures: dict[str, float]
    """Each from 0, as in training, to 1."""
    remarks: list[str]


def drift(reference: pd.DataFrame, frames: pd.DataFrame) -> Drift:
    """Both have a row for each frame, with its `modality`, `device` and `MEASURES`.

    A measure's drift is the Kolmogorov-Smirnov distance, which needs no bins and no scale.
    """
    figures, remarks = {}, []
    for modality, new in frames.groupby("modality") if len(reference) else ():
        old, prefix = reference[reference["modality"] == modality], f"drift_{str(modality).lower()}"
        if old["device"].notna().any() and len(named := new["device"].dropna()):
            figures[f"{prefix}_new_devices"] = share = float((~named.isin(old["device"])).mean())
            remarks += [f"{share:.0%} of new {modality} frames are from a device that training lacked"] * (share > 0)
        for column, label in MEASURES.items():
            before, now = (rows[column].dropna().astype(float).round(4) for rows in (old, new))
            if min(len(before), len(now)) >= LEAST_FRAMES:
                test = ks_2samp(before, now, method="asymp")
                figures[f"{prefix}_{column}"] = float(test.statistic)
                if test.statistic >= NOTABLE and test.pvalue < 0.01:
                    medians = f"its median is {now.median():.3g}, and was {before.median():.3g} in training"
                    remarks.append(f"{label} has drifted on {modality} frames: {medians}")
    return Drift(figures, remarks)
