import csv
import io
import shutil
from collections import defaultdict
from functools import cache
from pathlib import Path

import pydicom
import pytest

from mammospark.formats.collections import read_collection, tables_in
from mammospark.formats.manifest import read_manifest

FILM, MASK, SMALL_MASK, CROP, LARGE_CROP = (100, 60, 16), (100, 60, 8), (87, 52, 8), (20, 22, 16), (90, 54, 16)
MASS = "mass_case_description_train_set.csv"
TITLES = (
    "patient_id,breast_density,left or right breast,image view,abnormality id,abnormality type,mass shape,mass margins,"
    "assessment,pathology,subtlety,image file path,cropped image file path,ROI mask file path"
)
LAYOUTS = {
    "as the tables say": "{subject}/1.2.3.4.5/{series}/00000{index}.dcm",
    "old": "CBIS-DDSM/{subject}/07-20-2016-DDSM-12345/1-images-67890/00000{index}.dcm",
    "present": "manifest-17/CBIS-DDSM/{subject}/07-20-2016-DDSM-NA-12345/1.000000-images-67890/1-{number}.dcm",
    "by series": "series/{series}/1-{number}.dcm",
}


@cache
def dicom(rows, columns, bits):
    header = pydicom.Dataset()
    header.SOPClassUID, header.SOPInstanceUID = pydicom.uid.SecondaryCaptureImageStorage, "1.2.3"
    header.Rows, header.Columns, header.BitsAllocated = rows, columns, bits
    header.save_as(file := io.BytesIO(), implicit_vr=True, enforce_file_format=True)
    return file.getvalue()


def save(path, size):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(dicom(*size))


def download(folder, abnormalities, layout=LAYOUTS["present"]):
    """The table always calls an abnormality's first file the crop, and its second the mask."""
    lines = [TITLES]
    for (patient, view, number), sizes in abnormalities.items():
        film, paths = f"Mass-Training_P_{patient:05}_LEFT_{view}", []
        for subject, files, part in ((film, [FILM], 0), (f"{film}_{number}", sizes, number)):
            series = f"1.2.3.{patient}.{len(view)}.{part}"
            paths.append(f"{subject}/1.2.3.4.5/{series}")
            for index, size in enumerate(files):
                save(folder / layout.format(subject=subject, series=series, index=index, number=index + 1), size)
        lines.append(
            f"P_{patient:05},0,LEFT,{view},{number},mass,OVAL,N/A,3,BENIGN_WITHOUT_CALLBACK,4,"
            f'{paths[0]}/000000.dcm,{paths[1]}/000000.dcm,"{paths[1]}/000001.dcm\n"'
        )
    (folder / MASS).write_text("\n".join(lines))
    return folder / MASS


@pytest.mark.parametrize("layout", LAYOUTS)
def test_masks_are_told_from_crops_whatever_they_are_called(tmp_path, layout):
    files = [[CROP, MASK], [MASK, CROP], [LARGE_CROP, SMALL_MASK], [SMALL_MASK], [LARGE_CROP], []]
    table = download(tmp_path, {(patient, "CC", 1): sizes for patient, sizes in enumerate(files)}, LAYOUTS[layout])
    assert tables_in(tmp_path) == [table]
    manifest = read_collection(table)
    assert [Path(row.mask).read_bytes() for row in manifest.rows] == [dicom(*MASK)] * 2 + [dicom(*SMALL_MASK)] * 2
    assert all(Path(row.image).read_bytes() == dicom(*FILM) and row.stretch_mask for row in manifest.rows)
    only_a_crop, nothing = manifest.problems
    assert "has the shape of its mammogram" in only_a_crop.reason
    assert "P_00005_LEFT_CC_1 is not in this download" in nothing.reason


def test_views_are_one_study_and_lesions_are_paired_only_where_that_is_certain(tmp_path):
    keys = [(1, "CC", 1), (1, "MLO", 1), (2, "CC", 1), (2, "CC", 2), (2, "MLO", 1)]
    rows = read_collection(download(tmp_path, dict.fromkeys(keys, (CROP, MASK)))).rows
    assert [row.study_id for row in rows] == [row.patient_id for row in rows] == ["P_00001"] * 2 + ["P_00002"] * 3
    lesions = [row.lesion_id for row in rows]
    assert [lesions.index(lesion) for lesion in lesions] == [0, 0, 2, 3, 4]
    assert {(r.split, r.kind, r.pathology, r.shape, r.margin, r.breast_density, r.row_spacing_mm) for r in rows} == {
        ("train", "2-D", "benign", "oval", None, None, None)
    }


def test_a_damaged_file_costs_its_own_row(tmp_path):
    table = download(tmp_path, {(1, "CC", 1): [CROP, MASK], (2, "CC", 1): [CROP, MASK]})
    next(tmp_path.glob("*/*/*00002_LEFT_CC_1/*/*/1-2.dcm")).write_bytes(dicom(*MASK)[:140])
    manifest = read_collection(table)
    assert ([row.patient_id for row in manifest.rows], len(manifest.problems)) == (["P_00001"], 1)
    assert "1-2.dcm is not a whole DICOM image" in manifest.problems[0].reason


def test_a_table_whose_images_were_not_downloaded_is_left_out(tmp_path):
    table = download(tmp_path, {(1, "CC", 1): [CROP, MASK]})
    (tmp_path / MASS.replace("train", "test")).write_text(table.read_text().replace("-Training_", "-Test_"))
    assert tables_in(tmp_path) == [table]


def real_table(real_data, folder, name):
    """Read beside stand-ins for the files that it names."""
    table = Path(shutil.copy(real_data / "cbis-ddsm/original" / name, folder))
    with table.open(newline="") as file:
        for row in csv.DictReader(file):
            for column, size in (("image file path", FILM), ("ROI mask file path", MASK)):
                save(folder / row[column].split("/")[0] / "1-1.dcm", size)
    manifest = read_collection(table)
    assert manifest.problems == []
    return manifest.rows


def test_the_real_mass_table_gives_the_facts_of_its_manifest(real_data, tmp_path):
    read, known = real_table(real_data, tmp_path, MASS), read_manifest(real_data / "cbis-ddsm/manifest.csv").rows
    films, known_films = defaultdict(list), defaultdict(list)
    for rows, by_film in ((read, films), (known, known_films)):
        for row in rows:
            by_film[row.patient_id, row.laterality, row.view].append(row)
    assert {film: len(rows) for film, rows in films.items()} == {film: len(rows) for film, rows in known_films.items()}
    for film, rows in films.items():
        for fact in ("lesion_type", "pathology", "shape", "margin", "assessment", "breast_density"):
            values = {getattr(row, fact) for row in rows}
            # That manifest gives a fact only where all of a film's masses share it.
            assert {getattr(row, fact) for row in known_films[film]} == (values if len(values) == 1 else {None})

    def paired(rows):
        views = defaultdict(list)
        for row in rows:
            views[row.lesion_id].append((row.patient_id, row.laterality, row.view))
        return sorted(map(sorted, views.values()))

    assert paired(read) == paired(known)


def test_the_real_calcification_table_is_read_in_full(real_data, tmp_path):
    rows = real_table(real_data, tmp_path, "calc_case_description_test_set.csv")
    assert (len(rows), sum(row.pathology == "malignant" for row in rows)) == (326, 129)
    assert {(row.lesion_type, row.split) for row in rows} == {("calcification", "test")}
    assert {row.breast_density for row in rows} == {None, 1, 2, 3, 4}
