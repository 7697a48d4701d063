import csv
import datetime
import io
from dataclasses import replace

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mammospark.formats.manifest import ManifestRow, is_manifest, read_manifest
from mammospark.formats.manifest_columns import word
from mammospark.formats.sheets import read_sheet
from mammospark.records import KINDS, Box, InputError

CLEAN = """\
image,patient_id,study_date,laterality,row_spacing_mm,column_spacing_mm,x,y,width,height,pathology,breast_density,lesion_id,device
scans/a.png,007,2024-02-25,L,0.07,0.14,10,20,30,40,benign,2,1,Unit é
scans/b.png,012,2024-03-01,R,0.07,0.14,1200,6,7,8,malignant,4,2,
scans/c.png,013,,,,,,,,,normal,,,
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("manifests")


def read(folder, content):
    path = folder / "marks.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_manifest(path)


def meaning(manifest):
    assert manifest.problems == []
    return [replace(row, line=0) for row in manifest.rows]


def replaced(text, **changes):
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    return text


def test_a_clean_manifest_is_read_as_written(folder):
    first, _, last = read(folder, CLEAN).rows
    assert first == ManifestRow(
        line=2,
        image=str(folder / "scans/a.png"),
        box=Box(10, 20, 30, 40),
        patient_id="007",
        study_date=datetime.date(2024, 2, 25),
        laterality="L",
        row_spacing_mm=0.07,
        column_spacing_mm=0.14,
        lesion_id="1",
        pathology="benign",
        breast_density=2,
        device="Unit é",
    )
    assert last == ManifestRow(line=4, image=str(folder / "scans/c.png"), patient_id="013", pathology="normal")


SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("0.", "0,"),
    "quoted decimal commas": CLEAN.replace("0.07", '"0,07"'),
    "pasted": CLEAN.replace("Unit ", "Unit\u00a0").replace("1200", "\uff11200\u200b"),
    "spaced thousands": CLEAN.replace("1200", "1\u202f200"),
    "tabs": CLEAN.replace(",", "\t"),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n").replace("/", "\\"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "title and blank rows": "Image\nMarks of 2024, final\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "spaces": CLEAN.replace(",", " , "),
    "titles": replaced(
        CLEAN, image="IMAGE", patient_id="PatientID", row_spacing_mm="Row spacing (mm)", lesion_id="lesionid"
    ),
    "words": replaced(CLEAN, benign="B", malignant="Malignant", **{",L,": ",Left,", ",2,1,": ",b,1,"}),
    "fractional boxes": CLEAN.replace("10,20,30,40", "9.7,20.2,30.125,39.9"),
    "dotted dates": replaced(CLEAN, **{"2024-02-25": "25.02.2024", "2024-03-01": "1.3.2024"}),
    "American dates": replaced(CLEAN, **{"2024-02-25": "2/25/2024", "2024-03-01": "3/1/2024 0:00"}),
    "other dates": replaced(CLEAN, **{"2024-02-25": "20240225", "2024-03-01": "01-Mar-2024"}),
    "from R": CLEAN.replace("013,,,,,,,,,", "013," + "NA," * 8),
    "from pandas": "".join(
        f"{index or ''},{line}\n" for index, line in enumerate(CLEAN.replace(",2,1,", ",2.0,1.0,").splitlines())
    ),
    "joined files": CLEAN.replace("scans/b", CLEAN.splitlines()[0] + "\n./scans/../scans/b"),
    "a separator after each row": CLEAN.replace("\n", ",\n").replace("device,", "device"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_manifest_means_the_same_however_it_was_saved(folder, way):
    assert meaning(read(folder, SAVED[way])) == meaning(read(folder, CLEAN))


TITLES = CLEAN.splitlines()[0].split(",")
TYPED = [
    [
        "scans/a.png",
        "007",
        datetime.datetime(2024, 2, 25),
        "L",
        0.07,
        0.14,
        10,
        20,
        30,
        40,
        "benign",
        2.0,
        1.0,
        "Unit é",
    ],
    ["scans/b.png", "012", datetime.datetime(2024, 3, 1), "R", 0.07, 0.14, 1200, 6, 7, 8, "malignant", 4.0, 2.0, None],
    ["scans/c.png", "013", *[None] * 8, "normal", None, None, None],
]


def test_excel_gives_what_the_user_sees(folder):
    book = openpyxl.Workbook()
    book.active.append(["Notes come first"])
    sheet = book.create_sheet()
    for row in [["A title"], [], TITLES, *TYPED]:
        sheet.append(row)
    sheet["B4"], sheet["B4"].number_format = 7, "000"
    book.save(folder / "marks.xlsx")
    manifest = read_manifest(folder / "marks.xlsx")
    assert [row.line for row in manifest.rows] == [4, 5, 6]
    assert meaning(manifest) == meaning(read(folder, CLEAN))

    sheet.merge_cells("B4:B5")
    book.save(folder / "marks.xlsx")
    assert [row.patient_id for row in read_manifest(folder / "marks.xlsx").rows] == ["007", "007", "013"]

    book.copy_worksheet(sheet)
    book.save(folder / "marks.xlsx")
    with pytest.raises(InputError, match="2 worksheets"):
        read_manifest(folder / "marks.xlsx")


def test_a_formula_that_was_never_worked_out_is_not_taken_for_an_empty_cell(folder):
    book = openpyxl.Workbook()
    for row in [["image", "pathology"], ["a.png", '=LOWER("BENIGN")'], ["b.png", "benign"]]:
        book.active.append(row)
    book.save(folder / "marks.xlsx")
    with pytest.raises(InputError, match="formulas"):
        read_manifest(folder / "marks.xlsx")


def test_parquet_gives_the_same_as_text(folder):
    columns = {title: pa.array(values) for title, values in zip(TITLES, zip(*TYPED, strict=True), strict=True)}
    columns["row_spacing_mm"] = columns["row_spacing_mm"].cast(pa.float32())
    columns["lesion_id"] = pa.array([1, 2, float("nan")])
    pq.write_table(pa.table(columns), folder / "marks.parquet")
    assert meaning(read_manifest(folder / "marks.parquet")) == meaning(read(folder, CLEAN))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("malignant", "1", "pathology '1' is not known: write benign, malignant, normal"),
        ("malignant", "normal", "normal, but the row has a box"),
        ("6,7,8", "6,,", "lacks width and height"),
        ("6,7,8", "6,-7,8", "above 0"),
        ("1200,6,7,8", "0.5,0.5,0.1,0.2", "fractions of the image"),
        ("1200", '"1,200"', "could be 1200 or a fraction"),
        ("1200", "inf", "not a number"),
        ("R,0.07", "R,-0.07", "row_spacing_mm '-0.07' must be in millimetres"),
        ("R,0.07", "R,70", "must be in millimetres"),
        ("R,0.07", "R,", "only one of"),
        ("R,0.07", "R,0,07", "15 cells and the header 14"),
        ("2024-03-01", "01/03/2024", "day or the month first"),
        ("2024-03-01", "01/03/24", "year in full"),
        ("2024-03-01", "2024-02-30", "calendar"),
        (",012,", ",1.23E+15,", "lost digits"),
        ("scans/b.png", "", "image cell is empty"),
        ("scans/b.png", "C:\\scans\\b.png", "Windows"),
        ("scans/b.png", '"scans/b.png', "quotation mark"),
    ],
)
def test_a_bad_row_is_named_with_its_cause_and_the_rest_go_on(folder, old, new, cause):
    manifest = read(folder, replaced(CLEAN, **{old: new}))
    (problem,) = manifest.problems
    assert (problem.line, [row.line for row in manifest.rows]) == (3, [2, 4])
    assert cause in problem.reason


@pytest.mark.parametrize("separator", ";\t")
def test_a_point_among_decimal_commas_is_not_guessed_at(folder, separator):
    text = SAVED["semicolons and decimal commas"].replace(";", separator)
    (problem,) = read(folder, text.replace("1200", "1.200")).problems
    assert "could be 1200" in problem.reason


def test_the_rows_of_one_image_share_its_facts_and_must_agree(folder):
    manifest = read(folder, "image,patient_id,mask,pathology\na,1,m,\nb,2,,\na,,n,\n./b,3,,\nc,4,,normal\nc,4,m,\n")
    assert [(row.line, row.patient_id) for row in manifest.rows] == [(2, "1"), (4, "1")]
    assert [(problem.line, problem.image[-1]) for problem in manifest.problems] == [
        (3, "b"),
        (5, "b"),
        (6, "c"),
        (7, "c"),
    ]
    assert "rows 3 and 5 name the same image but disagree on patient_id" in manifest.problems[0].reason


def test_lines_are_counted_as_an_editor_shows_them(folder):
    assert [row.line for row in read(folder, 'Title\n\nimage,note\na,"two\nlines"\n\nb,\n').rows] == [4, 7]


def test_the_reading_and_volume_columns(folder):
    text = (
        "image,frame,view,shape,margin,assessment,series_id,slice_position_mm,slice_distance_mm,sweep,sweep_offset_mm\n"
    )
    (row,) = read(folder, text + "s3://scans/a,2,mlo,Oval,Ill-defined,BI-RADS 4A,01,-3.5,0.5 mm,02,38\n").rows
    assert (row.image, row.frame, row.view) == ("s3://scans/a", 2, "MLO")
    assert (row.shape, row.margin, row.assessment, row.series_id) == ("oval", "ill_defined", "4a", "01")
    assert (row.slice_position_mm, row.slice_distance_mm, row.sweep, row.sweep_offset_mm) == (-3.5, 0.5, "02", 38)


@pytest.mark.parametrize("start", ["s3://bucket/a/b", "s3://bucket/a/b/"])
def test_the_paths_of_a_remote_manifest_start_where_it_lies(folder, start):
    places = {
        "x.dcm": "s3://bucket/a/b/x.dcm",
        ".\\c\\..\\y.dcm": "s3://bucket/a/b/y.dcm",
        "../scans.zip/dir//x #1.dcm": "s3://bucket/a/scans.zip/dir/x #1.dcm",
        "../../../z.dcm": "s3://bucket/z.dcm",
        "s3://other/a//x.dcm": "s3://other/a//x.dcm",
        "/shared/x.dcm": "/shared/x.dcm",
        "image://0aF3": "image://0aF3",
    }
    (folder / "copy.csv").write_text("\n".join(["image", *places]))
    assert [row.image for row in read_manifest(folder / "copy.csv", start).rows] == list(places.values())


def test_issuer_device_and_kind_are_facts_of_the_image(folder):
    text = "image,issuer,device,kind\na,North,Unit 1,DBT\na,,,\nb,,,C-View\nc,,,screening\nd,North,,\nd,South,,\n"
    manifest = read(folder, text)
    assert [(row.issuer, row.device, row.kind, row.extra) for row in manifest.rows] == [
        ("North", "Unit 1", "tomosynthesis", {}),
        ("North", "Unit 1", "tomosynthesis", {}),
        (None, None, "synthetic 2-D", {}),
        (None, None, None, {"kind": "screening"}),
    ]
    assert ["disagree on issuer" in problem.reason for problem in manifest.problems] == [True, True]
    assert [word("kind", kind.upper()) for kind in KINDS] == list(KINDS)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("M,Histology,", ("malignant", "biopsy", None)),
        ("B,Follow up,", ("benign", "follow-up", None)),
        ("M,,", ("malignant", None, None)),
        ("M,Radiologist,", (None, "reader", "malignant")),
        ("M,reader,confirmed", (None, "reader", "malignant")),
        (",,Rejected", (None, "reader", "rejected")),
        (",biopsy,B", (None, "reader", "benign")),
        ("M,biopsy,B", ("malignant", "biopsy", "benign")),
        ("M,reader,B", "says both"),
        (",,normal", "has a box or a mask"),
        ("M,a guess,", "write biopsy, follow-up, reader"),
    ],
)
def test_an_opinion_never_passes_for_a_pathology(folder, cells, expected):
    manifest = read(folder, f"image,mask,pathology,label_source,opinion\na,m,{cells}\n")
    if isinstance(expected, str):
        assert expected in manifest.problems[0].reason
    else:
        assert [(row.pathology, row.label_source, row.opinion) for row in manifest.rows] == [expected]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (["ANONYMOUS", "anonymized", "xxx", "ANON12"], [None, None, None, "ANON12"]),
        (["0", "1", "2"], ["0", "1", "2"]),
        (["0.0", "5.0", "Anonymous"], ["0", "5", None]),
        (["000", "017"], ["000", "017"]),
        (["0", "0", "8841207"], [None, None, "8841207"]),
        (["000", "000"], [None, None]),
    ],
)
def test_a_placeholder_is_no_patient_but_the_first_of_a_count_is(folder, given, expected):
    text = "image,patient_id\n" + "".join(f"{index}.png,{patient}\n" for index, patient in enumerate(given))
    assert [row.patient_id for row in read(folder, text).rows] == expected


def test_a_side_written_with_the_view_is_the_laterality(folder):
    manifest = read(folder, "image,view,laterality\na,LCC,\nb,R-MLO,R\nc,LM,R\nd,cc.,\ne,LCC,R\n")
    assert [(row.laterality, row.view) for row in manifest.rows] == [
        ("L", "CC"),
        ("R", "MLO"),
        ("R", "LM"),
        (None, "CC"),
    ]
    assert "the view says L and the laterality R" in manifest.problems[0].reason


def test_open_quotation_marks_do_not_make_each_line_read_all_the_rest(folder, monkeypatch):
    taken, reader = [], csv.reader
    monkeypatch.setattr(csv, "reader", lambda lines, **how: reader((taken.append(0) or n for n in lines), **how))
    manifest = read(folder, "image,note\n" + 'a","b\nc,d\n' * 500)
    assert (len(manifest.rows), len(manifest.problems)) == (500, 500)
    assert len(taken) < 5 * 1000


def test_a_reader_may_mark_an_image_that_proved_normal(folder):
    manifest = read(folder, "image,mask,pathology,opinion\na,,normal,\na,m,,malignant\n")
    assert [row.pathology for row in manifest.rows] == ["normal", None]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("image,x\n", "no rows"),
        (CLEAN.replace("image", "file"), "no `image` column"),
        (CLEAN.replace("device", "Patient ID"), "more than one column called `patient_id`"),
        (CLEAN.encode("latin-1"), r"not UTF-8 text \(see line 2\)"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"PK\x03\x04cut", "not a whole Excel file"),
        (b"PAR1cut", "not a whole Parquet file"),
        (b"\xd0\xcf\x11\xe0", r"\.xlsx"),
    ],
    ids=range(9),
)
def test_a_fault_of_the_whole_file_is_one_message(folder, content, cause):
    with pytest.raises(InputError, match=f"^marks.csv .*{cause}"):
        read(folder, content)


def test_a_missing_manifest_is_one_message(folder):
    assert is_manifest(folder / "gone.XLSX")
    assert not is_manifest(folder / "gone.png")
    with pytest.raises(InputError, match="cannot be opened"):
        read_manifest(folder / "gone.XLSX")


def test_other_tables_are_read_the_same_way(folder):
    (folder / "biopsies.csv").write_text("Biopsies\nPatient ID;Result\n01;B\n")
    sheet = read_sheet(folder / "biopsies.csv", required=["patient_id", "result"])
    assert [(row.line, row.cells) for row in sheet.rows] == [(3, {"patient_id": "01", "result": "B"})]


COLUMNS = [*TITLES, "mask", "frame", "view", "assessment", "shape", "sweep_offset_mm"]
AWKWARD = ["", "", "", "1", "0.5", "1e99", "-0", "nan", "²", "٣", "9" * 400, "1/2/2024", "0000-00-00", "file://[", "b"]


@settings(max_examples=150)
@given(
    st.lists(
        st.dictionaries(st.sampled_from(COLUMNS), st.sampled_from(AWKWARD) | st.text(max_size=6)),
        min_size=1,
        max_size=4,
    )
)
def test_whatever_the_cells_hold_each_row_is_read_or_reported(folder, rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, ["number", *COLUMNS])
    writer.writeheader()
    writer.writerows({"number": 1, "image": "a"} | row for row in rows)
    manifest = read(folder, text.getvalue().replace("\0", ""))
    assert len(manifest.rows) + len(manifest.problems) == len(rows)
    assert all(row.image.startswith("/") and (row.box is None or row.box.area > 0) for row in manifest.rows)


@settings(max_examples=150)
@given(
    st.integers(0, len(CLEAN)),
    st.integers(0, 20),
    st.binary(max_size=4) | st.text('",;\n\r\t', max_size=5).map(str.encode),
)
def test_a_damaged_file_gives_rows_or_a_message(folder, place, lost, added):
    try:
        manifest = read(folder, CLEAN.encode()[:place] + added + CLEAN.encode()[place + lost :])
    except InputError as error:
        assert "marks.csv" in str(error)
    else:
        lines = [row.line for row in manifest.rows + manifest.problems]
        assert len(set(lines)) == len(lines) > 0
