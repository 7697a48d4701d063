import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mammospark.formats.collections import read_collection, tables_in
from mammospark.records import InputError

COCO = {
    "images": [{"id": 1, "file_name": "a.png", "height": 4, "width": 5}],
    "categories": [{"id": 1, "name": "mass"}],
    "annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 1, 2, 2], "segmentation": [[1, 1, 3, 1, 3, 3]]}],
}
TABLES = {
    "Info.txt": "mdb001 G CIRC B 500 400 100\nmdb002 D NORM\nmdb001 G CALC M *NOTE 3*\n",
    "bus_data.csv": "ID,Case,Histology,Pathology,BIRADS,Device\n" + "bus_0001-s,1,cyst,benign,2,Unit A\n" * 2,
    "calc_case_description_test_set.csv": (
        "patient_id,left or right breast,image view,abnormality id,abnormality type,pathology,image file path,"
        "ROI mask file path\n"
        "P_1,LEFT,CC,1,calcification,BENIGN,Calc-Test_P_1_LEFT_CC/a/b/0.dcm,Calc-Test_P_1_LEFT_CC_1\n"
    ),
    "labels.json": json.dumps(COCO),
}
FILES = ("mdb001.pgm", "mdb002.pgm", "Images/bus_0001-s.png", "Masks/mask_0001-s.png", "Calc-Test_P_1_LEFT_CC/1.dcm")
JSON = st.recursive(
    st.none()
    | st.integers()
    | st.floats()
    | st.text(max_size=4)
    | st.sampled_from(["a" * 300, "\0", "\ud800", 10**400]),
    lambda each: st.lists(each, max_size=6) | st.dictionaries(st.sampled_from(["size", "counts", "pathology"]), each),
    max_leaves=8,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("download")
    for name in (*FILES, "a.png"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
    return folder


def check(path, content):
    path.write_bytes(content)
    assert tables_in(path.parent) in ([], [path])
    try:
        manifest = read_collection(path)
    except InputError as error:
        assert path.name in str(error)
    else:
        assert manifest is None or manifest.rows or manifest.problems
        for problem in manifest.problems if manifest else ():
            problem.reason.encode()  # it has to fit in a table
    path.unlink()


@pytest.mark.parametrize("name", TABLES)
def test_a_table_is_known_by_its_content_and_other_files_are_not(folder, name):
    path = folder / name
    assert read_collection(path) is None
    path.write_text(TABLES[name])
    assert tables_in(folder) == [path]
    for stray in ("", "image,patient_id,pathology\na.png,1,benign\n", '{"images": ["a.png"]}'):
        path.write_text(stray)
        assert (read_collection(path), tables_in(folder)) == (None, [])
    path.unlink()


@settings(max_examples=150)
@given(st.sampled_from(list(TABLES)), st.floats(0, 1), st.integers(0, 12), st.binary(max_size=3))
def test_a_damaged_table_gives_rows_or_a_message(folder, name, share, lost, added):
    content = TABLES[name].encode()
    place = int(share * len(content))
    check(folder / name, content[:place] + added + content[place + lost :])


@settings(max_examples=150)
@given(st.sampled_from([(name, key) for name in COCO for key in (*COCO[name][0], "attributes")]), JSON)
def test_coco_with_any_value_anywhere_gives_rows_or_a_message(folder, place, value):
    name, key = place
    check(folder / "labels.json", json.dumps(COCO | {name: [COCO[name][0] | {key: value}]}).encode())
