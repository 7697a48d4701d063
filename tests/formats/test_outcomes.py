from datetime import date

import pandas as pd
import pytest

from mammospark.formats.outcomes import OPINION, Outcome, is_outcomes, read_outcomes
from mammospark.records import InputError


@pytest.fixture
def table(tmp_path):
    def write(text):
        (tmp_path / "table.csv").write_text(text, encoding="utf-8")
        return tmp_path / "table.csv"

    return write


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("patient_id,pathology", True),
        ("PatientID;Date of diagnosis;End of follow-up", True),
        ("image,patient_id,pathology", False),
        ("file,patient_id,x,y,width,height,pathology", False),
        ("patient_id,age", False),
        ("pathology,shape", False),
    ],
)
def test_a_table_of_outcomes_names_patients_and_no_image(table, header, expected):
    assert is_outcomes(table(f"{header}\n")) is expected


def test_a_registry_is_read_as_it_was_saved_and_its_names_stay_behind(table):
    text = "\ufeffRegistry export\n\nPatient ID;Name;Side;Diagnosis date;Follow-up end\n"
    text += "007;Jane Roe;Left;03/02/2021;31/12/2023\n008;Ann Doe;;n/a;01/06/2023\n009;;bilateral;2020-05-04;\n"
    assert read_outcomes(table(text)) == [
        Outcome(4, "007", laterality="L", diagnosis_date=date(2021, 2, 3), follow_up_end=date(2023, 12, 31)),
        Outcome(5, "008", follow_up_end=date(2023, 6, 1)),
        Outcome(6, "009", laterality="B", diagnosis_date=date(2020, 5, 4)),
    ]


@pytest.mark.parametrize("suffix", [".parquet", ".xlsx"])
def test_typed_cells_mean_the_same(tmp_path, suffix):
    rows = pd.DataFrame({"patient_id": [11, 12], "cancer": [True, False], "study_date": [date(2020, 1, 2)] * 2})
    (rows.to_parquet if suffix == ".parquet" else rows.to_excel)(tmp_path / f"t{suffix}", index=False)
    read = [(one.patient_id, one.result, one.study_date) for one in read_outcomes(tmp_path / f"t{suffix}")]
    assert read == [("11", "malignant", date(2020, 1, 2)), ("12", "normal", date(2020, 1, 2))]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("a,Jane Roe,,", "outcome is not known"),
        ("a,-1,,", "outcome is not known"),
        ("a,,01/02/2020,", "day or the month first"),
        ("a,,9999-12-31,", "stand-in"),
        ("a,,unknown,", "may mean a cancer"),
        ("a,0,2020-03-01,", "says no cancer"),
        ("UNKNOWN,malignant,,", "nobody's"),
        ("a,malignant,,radiologist", OPINION),
    ],
)
def test_a_faulty_row_says_why_and_nothing_else(table, row, reason):
    faulty, sound = read_outcomes(table(f"patient_id,outcome,diagnosis_date,label_source\n{row}\nb,benign,,biopsy\n"))
    assert reason in faulty.reason
    assert "Jane" not in faulty.reason
    assert faulty.result is None
    assert sound == Outcome(3, "b", result="benign", label_source="biopsy")


def test_a_misnamed_diagnosis_column_clears_nobody(table):
    with pytest.raises(InputError, match=r"would clear everyone.*tumour_found"):
        read_outcomes(table("patient_id,Tumour found,follow_up_end\na,2020-03-01,2023-12-31\n"))
    assert read_outcomes(table("patient_id,follow_up_end\na,2023-12-31\n"))[0].reason is None


def test_two_columns_of_results_are_not_chosen_between(table):
    with pytest.raises(InputError, match="both `result` and `pathology`"):
        read_outcomes(table("patient_id,result,pathology\na,positive,benign\n"))
