"""The IBSI digital phantom, through the families' own `measure`."""

import csv

import numpy as np
import pytest

from mammospark.imaging.features import glcm, gldzm, glrlm, glszm, histogram, ngldm, ngtdm, statistics
from mammospark.imaging.radiomics.filters import named_filter
from mammospark.records import Box, Patch

FAMILIES = {
    "Intensity-based statistical features": (statistics, 18),
    "Intensity histogram features": (histogram, 23),
    "Grey level co-occurrence based features": (glcm, 100),
    "Grey level run length based features": (glrlm, 64),
    "Grey level size zone based features": (glszm, 32),
    "Grey level distance zone based features": (gldzm, 32),
    "Neighbourhood grey tone difference based features": (ngtdm, 10),
    "Neighbouring grey level dependence based features": (ngldm, 34),
}
# The edition of the manual that the table comes from leaves out the first code and misprints the other two.
CODES = {
    "Small zone emphasis": "5QRC",
    "10th discretised intensity percentile": "GPMT",
    "90th discretised intensity percentile": "OZ0C",
}


def phantom_features(family, aggregation, binning, volume, inside):
    options = {} if family is statistics else dict(binning)
    if aggregation in ("2D, slice-merged", "2.5D, merged"):
        options["aggregation"] = "merged"
    if not aggregation.startswith("2D"):
        # Slices laid side by side, with a gap, have the sum of their matrices, and all the voxels.
        volume, inside = ([np.hstack(np.pad(array, ((0, 0), (0, 0), (0, 1))))] for array in (volume, inside))
    slices = [
        family.measure(Patch((pixels / 255).astype(np.float32), Box.around(mask)), mask, **options)
        for pixels, mask in zip(volume, inside, strict=True)
    ]
    return {feature.ibsi: np.mean([values[feature.name] for values in slices]) for feature in family.FEATURES}


@pytest.mark.parametrize("binning", [{"bin_width": 1}, {"levels": 6}], ids=str)
@pytest.mark.parametrize("title", FAMILIES)
def test_every_reference_value_short_of_3d_is_met(real_data, title, binning):
    family, expected_count = FAMILIES[title]
    volume, inside = np.load(real_data / "ibsi/ibsi1_phantom.npy"), np.load(real_data / "ibsi/ibsi1_mask.npy") > 0
    with (real_data / "ibsi/ibsi1_reference_values.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["family"] == title and "3D" not in row["aggregation"]]
    ours = {name: phantom_features(family, name, binning, volume, inside) for name in {r["aggregation"] for r in rows}}

    wrong = []
    for row in rows:
        value = ours[row["aggregation"]][CODES.get(row["feature"], row["ibsi_id"])]
        if not abs(float(f"{value:.3g}") - float(row["value"])) <= float(row["tolerance"] or 0):
            wrong.append((row["feature"], row["aggregation"], value, row["value"]))
    assert wrong == []
    assert len(rows) == expected_count == len(ours) * len(family.FEATURES)


@pytest.mark.parametrize(("name", "reference"), [("laws-l5s5", "3_c_2"), ("laws-l5s5-energy", "3_c_3")])
def test_the_laws_filters_give_the_reference_maps(real_data, name, reference):
    nibabel = pytest.importorskip("nibabel")
    board = nibabel.load(real_data / "ibsi/ibsi2_checkerboard.nii.gz").get_fdata().T
    expected = nibabel.load(real_data / f"ibsi/ibsi2_laws_{reference}.nii.gz").get_fdata().T
    ours = [named_filter(name, None).apply(np.ascontiguousarray(plane)) for plane in board]
    np.testing.assert_allclose(ours, expected, atol=1e-3)
