import pytest

from mammospark.formats.descriptor_table import read_descriptor_table
from mammospark.records import InputError


@pytest.fixture
def read(tmp_path):
    def reader(text):
        (tmp_path / "masses.data").write_text(text)
        return read_descriptor_table(tmp_path / "masses.data")

    return reader


def test_uci_codes_become_words_and_the_assessment_is_dropped(read):
    table = read("5,60,3,4,1,1\r\n\r\n?,?,1,3,?,0\r\n")
    assert list(table.columns) == ["shape", "margin", "mass_density", "breast_density", "age", "pathology"]
    assert table.loc[1].tolist() == ["lobulated", "indistinct", "high", None, "60", "malignant"]
    assert table.loc[3].tolist() == ["round", "obscured", None, None, None, "benign"]


def test_a_table_with_a_header_keeps_its_patients_and_its_unlabelled_rows(read):
    table = read("Patient ID;Margin;Assessment;Pathology\n007;spiculated;5;Malignant\n008;N/A;3;\n")
    assert table[["patient_id", "shape", "margin", "pathology"]].to_numpy().tolist() == [
        ["007", None, "spiculated", "malignant"],
        ["008", None, None, None],
    ]
    assert "assessment" not in table


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("5,60,3,4,1,1\n4,50,0,1,1,0\n", "row 2: the shape code is 0"),
        ("5,60,3,4,1,1\n4,50,1\n", "row 2: it is not six UCI codes"),
        ("shape,pathology\noval,benign\nround,maybe\n", "row 3: the pathology 'maybe'"),
        ("patient_id,shape,pathology\na,oval,benign\n,round,benign\n", "row 3: patient_id is empty"),
        ("age,pathology\n50,benign\n", "neither a `shape` nor a `margin`"),
        ("shape,margin\noval,obscured\n", "no `pathology` column"),
        ("shape,pathology\n", "no rows"),
        ("", "empty"),
    ],
)
def test_a_bad_table_is_refused_with_its_row_and_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv cannot be opened"):
        read_descriptor_table(tmp_path / "absent.csv")


def test_the_uci_table_has_the_counts_that_its_authors_give(real_data):
    table = read_descriptor_table(real_data / "uci-mammographic-mass" / "mammographic_masses.data")
    assert table["pathology"].value_counts().to_dict() == {"benign": 516, "malignant": 445}
    assert table[["age", "shape", "margin", "mass_density"]].isna().sum().tolist() == [5, 31, 48, 76]


def test_the_official_cbis_ddsm_table_is_read_as_it_is(real_data):
    table = read_descriptor_table(real_data / "cbis-ddsm" / "original" / "mass_case_description_train_set.csv")
    assert (len(table), table["patient_id"].nunique()) == (1318, 691)
    assert table[["shape", "margin", "breast_density", "pathology"]].notna().mean().min() > 0.95
