import json
from fractions import Fraction

import pandas as pd
import pytest

from mammospark.analysis.model import Model, Parts
from mammospark.analysis.recipe import load_recipe
from mammospark.records import InputError
from mammospark.tracking import packaging


def saved(folder, outliner=None):
    model = Model(
        load_recipe("standard"), {"US": Parts(outliner=outliner)}, frozenset("p"), frozenset(), pd.DataFrame()
    )
    packaging.save(model, None, folder / "model")
    return folder / "model"


@pytest.mark.parametrize(("change", "message"), [({"format": 99}, "upgrade"), ({"versions": {"crop": "0"}}, "crop")])
def test_a_model_that_this_release_would_misread_is_refused(tmp_path, change, message):
    folder = saved(tmp_path)
    assert packaging.load(folder)[0].patients == {"p"}
    (folder / "model.json").write_text(json.dumps(json.loads((folder / "model.json").read_text()) | change))
    with pytest.raises(InputError, match=message):
        packaging.load(folder)


def test_objects_from_other_packages_are_not_built(tmp_path):
    with pytest.raises(InputError, match="Fraction"):
        packaging.load(saved(tmp_path, outliner=Fraction(1, 2)))
