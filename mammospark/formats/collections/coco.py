"""COCO's JSON format, as labelling tools export it: images, categories, and annotations with a box or an outline."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from mammospark.formats.collections.cases import Case, Collection
from mammospark.formats.collections.coco_masks import mask_uri
from mammospark.formats.manifest import OF_THE_IMAGE
from mammospark.formats.manifest_columns import BOX, known_word
from mammospark.formats.sheets import column_name
from mammospark.records import InputError

_Entry = dict[str, Any]
# COCO has no place for these, but some files add them to an image or an annotation.
_OF_THE_LESION = ("lesion_id", "lesion_type", "pathology", "label_source", "opinion", "shape", "margin", "assessment")
_FILLERS = {"breast", "lesion", "lesions", "tumor", "tumour", "cluster", "focal", "global", "architectural"}


def _recognises(start: bytes) -> bool:
    return start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{") and any(
        re.search(rb'"%s"\s*:\s*\[' % name, start) and key in start
        for name, key in ((b"images", b'"file_name"'), (b"annotations", b'"category_id"'), (b"annotations", b'"bbox"'))
    )


def _cases(table: Path) -> Iterator[Case]:
    """A case's line is its annotation's place in the list, from 1. The images that have none come after them."""
    images, annotations, categories = _lists(table)
    names = {str(image.get("id")): str(image.get("file_name") or "").replace("\\", "/") for image in images}
    if len(names) < len(images):
        raise InputError(f"{table.name} gives one id to several images, so its annotations cannot be placed")
    folder, split = _image_folder(table, list(names.values())), _split(table)
    by_id = dict(zip(names, images, strict=True))
    meanings = _meanings({str(category.get("id")): str(category.get("name") or "") for category in categories})

    def meaning(annotation: _Entry) -> _Entry:
        return meanings.get(str(annotation.get("category_id")), {}) | _facts(annotation, _OF_THE_LESION)

    def case(line: int, key: str, cells: _Entry, **rest: Any) -> Case:
        path = Path(os.path.normpath(folder / names[key]))
        facts = {"split": split} | _facts(by_id[key], (*OF_THE_IMAGE, "breast_density"))
        return Case(line, names[key], path if _exists(path) else None, facts | cells, **rest)

    lesions = Counter(str(each.get("image_id")) for each in annotations if meaning(each).get("pathology") != "normal")
    for line, annotation in enumerate(annotations, 1):
        key, cells, box = str(annotation.get("image_id")), meaning(annotation), annotation.get("bbox") or []
        if key not in names:
            yield Case(line, "", fault=f"the annotation's image_id {key[:60]} is not among the images")
        elif cells.get("pathology") == "normal":  # a box round healthy tissue marks nothing
            yield case(line, key, {} if lesions[key] else cells)
        elif not isinstance(box, list) or len(box) not in (0, 4) or not (box or annotation.get("segmentation")):
            yield case(line, key, {}, fault="the annotation needs a bbox of x, y, width and height, or a segmentation")
        else:
            mask = partial(mask_uri, annotation.get("segmentation"), by_id[key], bool(box))
            yield case(line, key, cells | dict(zip(BOX, box, strict=False)), mask=mask)
    annotated = {str(annotation.get("image_id")) for annotation in annotations}
    for line, key in enumerate((key for key in names if key not in annotated), len(annotations) + 1):
        yield case(line, key, {})


def _lists(table: Path) -> list[list[_Entry]]:
    try:
        document = json.loads(table.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{table.name} is not whole JSON ({error}): export it again") from None
    lists = [document.get(name) or [] for name in ("images", "annotations", "categories")]
    if not lists[0] or not all(isinstance(each, list) and all(isinstance(e, dict) for e in each) for each in lists):
        raise InputError(f"{table.name} lacks COCO's lists of images, annotations and categories: export it again")
    return lists


def _facts(entry: _Entry, columns: tuple[str, ...]) -> _Entry:
    attributes = entry.get("attributes")
    given = entry | (attributes if isinstance(attributes, dict) else {})
    return {column: given[column] for column in columns if given.get(column) not in (None, "")}


def _meanings(names: dict[str, str]) -> dict[str, _Entry]:
    """Only a name that is understood in full counts, which "non-mass" and "probably benign" are not.

    A supercategory never does, since some tools put the project's title there.

    >>> _meanings({"1": "Benign mass", "2": "not malignant"})
    {'1': {'category': 'Benign mass', 'pathology': 'benign', 'lesion_type': 'mass'}, '2': {'category': 'not malignant'}}
    """
    words = {key: column_name(name).replace("_without_callback", "").split("_") for key, name in names.items()}
    pathologies = {word: word for word in ("benign", "malignant", "normal")}
    if any("benign" in each for each in words.values()):  # else "cancer" is often the name of anything worth a box
        pathologies["cancer"] = "malignant"
    meanings = {}
    for key, name in names.items():
        said = [
            ("pathology", pathologies[word])
            if word in pathologies
            else ("lesion_type", known_word("lesion_type", word))
            for word in words[key]
            if word not in _FILLERS
        ]
        understood = all(value for _, value in said) and len(dict(said)) == len(said)
        meanings[key] = {"category": name} | (dict(said) if understood else {})
    return meanings


def _split(table: Path) -> str | None:
    words = [table.parent.name, *re.split(r"[\W\d_]+", table.stem)]
    return next(filter(None, (known_word("split", word) for word in reversed(words))), None)


def _image_folder(table: Path, names: list[str]) -> Path:
    """File names start at a folder that the format leaves open. One serves all, as subsets may use the same names."""
    subset, here, above = table.stem.removeprefix("instances_"), table.parent, table.parent.parent
    tops = (here, above) if here.name.lower() == "annotations" else (here,)
    folders = [top / folder for top in tops for folder in (subset, f"images/{subset}", "", "images", "data")]
    sample = names[:: len(names) // 100 + 1]
    return max(folders, key=lambda folder: sum(_exists(folder / name) for name in sample))


def _exists(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (pathlib raises an error for a name that is too long)


COLLECTION = Collection(
    ".json",
    _recognises,
    (
        *(f"{folder}_annotations.coco.json" for folder in ("", "train/", "valid/", "test/")),
        *("annotations/*.json", "annotations.json", "instances.json", "labels.json", "result.json"),
    ),
    _cases,
)
