import math

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mammospark.learning.descriptors import encode_reading, margin_class, shape_class
from mammospark.records import InputError

TABLE_4_2 = {
    "shape": ["Round", "Oval", "Lobulated", "Irregular", "Architectural distortion"],
    "margin": ["Circumscribed", "Micro-lobulated", "Indistinct", "Obscured", "Spiculated"],
    "mass_density": ["High", "Equal", "Low", "Radio-lucent"],
}
MARGINS_BY_SUSPICION = ["circumscribed", "obscured", "microlobulated", "indistinct", "spiculated"]


def test_the_codes_are_those_of_the_thesis():
    for column, words in TABLE_4_2.items():
        assert [encode_reading({column: word})[column] for word in words] == list(range(len(words)))
    for cells in ("abcd", "1234", [1.0, 2.0, 3.0, 4.0]):
        assert [encode_reading({"breast_density": cell})["breast_density"] for cell in cells] == [1, 2, 3, 4]


@given(st.lists(st.sampled_from(MARGINS_BY_SUSPICION), min_size=1), st.sampled_from(["-", ", ", "&", "/"]))
def test_a_compound_counts_as_its_most_suspicious_term(terms, separator):
    assert margin_class(separator.join(terms)) == max(terms, key=MARGINS_BY_SUSPICION.index)


def test_phrases_keep_their_own_hyphens_and_negations():
    assert margin_class("circumscribed-ill-defined") == "indistinct"
    assert margin_class("not circumscribed - angular&indistinct") == "angular"
    assert margin_class("not circumscribed") is None
    assert shape_class("oval-lymph_node") == "oval"


def test_what_is_absent_is_nan_and_the_assessment_is_never_read():
    encoded = encode_reading({"shape": "", "margin": None, "mass_density": math.nan, "age": "?", "assessment": "5"})
    assert list(encoded) == ["shape", "margin", "mass_density", "breast_density", "age"]
    assert all(math.isnan(value) for value in encoded.values())


def test_an_unknown_word_is_refused_with_the_known_ones():
    with pytest.raises(InputError, match=r"shape 'oval-roundish'.*round, oval, lobulated"):
        encode_reading({"shape": "oval-roundish"})
    assert shape_class("oval-roundish") is None


@pytest.mark.parametrize("age", ["old", "-3", "1954", "inf"])
def test_an_impossible_age_is_refused(age):
    with pytest.raises(InputError, match="age"):
        encode_reading({"age": age})


@pytest.mark.parametrize("collection", ["cbis-ddsm", "mini-mias", "breast-usg"])
def test_every_reading_of_the_public_collections_is_understood(real_data, collection):
    rows = pd.read_csv(real_data / collection / "manifest.csv")
    encoded = pd.DataFrame([encode_reading(row) for row in rows.to_dict("records")])
    column = "margin" if "margin" in rows else "shape"
    assert encoded[column].notna().equals(rows[column].notna())
