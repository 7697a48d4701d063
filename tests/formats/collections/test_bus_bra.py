from dataclasses import replace
from pathlib import Path

from mammospark.formats.collections import read_collection, tables_in
from mammospark.formats.images import read_mask
from mammospark.formats.manifest import read_manifest
from mammospark.records import Box

TABLE = """\
ID,Case,Histology,Pathology,BIRADS,Device,Width,Height,Side,BBOX
bus_0007-l,7,cyst,benign,2,Unit A,40,30,left,"[3,4,9,9]"
bus_0007-r,7,cyst,benign,2,Unit A,40,30,right,"[3,4,9,9]"
bus_0008-s,8,carcinoma,malignant,5,Unit B,40,30,single,"[3,4,9,9]"
"""


def test_left_and_right_are_two_views_of_one_lesion(tmp_path):
    folder = tmp_path / "BUSBRA"
    for name in (
        "Images/bus_0007-l",
        "Images/bus_0007-r",
        "Images/bus_0008-s",
        "Masks/mask_0007-l",
        "Masks/mask_0007-r",
    ):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.png").touch()
    (folder / "bus_data.csv").write_text(TABLE)
    (table,) = tables_in(tmp_path)
    manifest = read_collection(table)
    assert [(row.lesion_id, row.laterality, row.device, row.mask) for row in manifest.rows] == [
        ("bra-0007", None, "Unit A", str(folder / f"Masks/mask_0007-{view}.png")) for view in "lr"
    ]
    assert [(problem.line, "mask_0008-s" in problem.reason) for problem in manifest.problems] == [(4, True)]

    table.write_text("sep=;\n" + TABLE.lower().replace(",", ";").replace(";7;", ";7.0;"))
    assert [row.lesion_id for row in read_collection(table).rows] == ["bra-0007"] * 2
    table.write_text(TABLE.replace("BBOX", "image"))  # made into a manifest
    assert read_collection(table) is None


def test_the_real_table_gives_the_marks_of_its_manifest(real_data):
    (table,) = tables_in(real_data / "bus-bra")
    read = read_collection(table)
    boxed = [
        replace(row, box=Box.around(read_mask(Path(row.mask).read_bytes())), label_source=None, extra={})
        for row in read.rows
    ]
    assert (boxed, read.problems) == (read_manifest(real_data / "bus-bra/manifest.csv").rows, [])
