"""BUS-BRA: `bus_data.csv`, beside the folders `Images` and `Masks` (Gómez-Flores et al. 2024)."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from mammospark.formats.collections.cases import Case, Collection, has_titles, pictures_in
from mammospark.formats.sheets import read_sheet
from mammospark.records import InputError

_TITLES = {"id", "case", "histology", "pathology", "birads"}


def _cases(table: Path) -> Iterator[Case]:
    images = pictures_in(table.with_name("Images"), table.with_name("images"))
    masks = pictures_in(table.with_name("Masks"), table.with_name("masks"))
    for row in read_sheet(table, required=["id", "case", "pathology"]).rows:
        name, case = row.cells.get("id", "").lower(), row.cells.get("case", "").removesuffix(".0")
        # `Side` tells two views of one lesion apart, not two breasts. `BBOX` counts from 1, and the mask is exact.
        cells = {
            "patient_id": f"bra-{case:0>4}",
            "lesion_id": f"bra-{case:0>4}",
            "modality": "US",
            "lesion_type": "mass",
            "pathology": row.cells.get("pathology"),
            "label_source": "biopsy",
            "assessment": row.cells.get("birads"),
            "device": row.cells.get("device"),
            "histology": row.cells.get("histology"),
        }
        fault = row.fault or (None if name and case.isdigit() else "the row lacks its ID or the number of its Case")
        yield Case(row.line, name, images.get(name), cells, partial(_mask, masks, name), fault)


def _mask(masks: dict[str, Path], image: str) -> Path:
    name = "mask" + image.removeprefix("bus")
    if name not in masks:
        raise InputError(f"the mask {name} is not in this download's folder Masks")
    return masks[name]


COLLECTION = Collection(
    ".csv",
    partial(has_titles, _TITLES),
    ("bus_data.csv", "BUSBRA/bus_data.csv", "BUSBRA/BUSBRA/bus_data.csv"),
    _cases,
)
