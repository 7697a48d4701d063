from dataclasses import replace
from pathlib import Path

import pytest

from mammospark.formats.collections import read_collection, tables_in
from mammospark.formats.manifest import read_manifest
from mammospark.records import Box, InputError

INFO = """\
REFNUM BG CLASS SEVERITY X Y RADIUS
mdb001 G SPIC M 500 300 40
mdb002 D NORM
mdb003 F CALC B 100 1000 30
mdb003 F ARCH M 700 500 10
mdb004 D CALC M *NOTE 3*
mdb005 F CIRC B 500
mdb006 F NORM

NOTES: mdb001 and its like are named here in running text.
"""


def download(folder, films=5, side=1024, images=""):
    (folder / images).mkdir(parents=True, exist_ok=True)
    (folder / "Info.txt").write_text(INFO, newline="\r\n")
    for number in range(1, films + 1):
        (folder / images / f"mdb{number:03}.pgm").write_bytes(b"P5 %d %d 255\n" % (side, side) + bytes(side * side))
    return folder / "Info.txt"


def test_circles_counted_from_the_bottom_become_boxes_counted_from_the_top(tmp_path):
    manifest = read_collection(download(tmp_path))
    assert [(r.patient_id, r.laterality, r.lesion_type, r.pathology, r.box) for r in manifest.rows] == [
        ("mias-001", "R", "mass", "malignant", Box(460, 684, 80, 80)),
        ("mias-001", "L", None, "normal", None),
        ("mias-002", "R", "calcification", "benign", Box(70, 0, 60, 54)),
        ("mias-002", "R", "distortion", "malignant", Box(690, 514, 20, 20)),
        ("mias-002", "L", "calcification", "malignant", None),
    ]
    assert manifest.rows[2].lesion_id != manifest.rows[3].lesion_id
    assert [problem.line for problem in manifest.problems] == [7, 8]
    assert "mdb006 is not in this download" in manifest.problems[1].reason


def test_a_shrunken_copy_is_refused_since_every_box_would_be_wrong(tmp_path):
    with pytest.raises(InputError, match="224 x 224 pixels"):
        read_collection(download(tmp_path, side=224))


def test_a_folder_is_the_collection_only_if_it_has_most_of_the_images(tmp_path):
    inner, outer = download(tmp_path / "a/all-mias"), download(tmp_path / "b", images="all-mias")
    assert tables_in(tmp_path / "a") == tables_in(inner.parent) == [inner]
    assert tables_in(outer.parent) == [outer]
    assert tables_in(download(tmp_path / "c", films=2).parent) == []
    assert tables_in(download(tmp_path / "d/notes", images="../images").parent) == []
    outer.write_text("Scans of March, copied from the archive.\n")
    assert (tables_in(outer.parent), read_collection(outer)) == ([], None)


def test_the_real_table_gives_the_marks_of_its_manifest(real_data):
    def facts(manifest):
        return [replace(row, line=0, image=Path(row.image).stem, extra={}) for row in manifest.rows]

    read = read_collection(real_data / "mini-mias/original/Info.txt")
    assert facts(read) == facts(read_manifest(real_data / "mini-mias/manifest.csv"))
    assert all("not in this download" in problem.reason for problem in read.problems)
