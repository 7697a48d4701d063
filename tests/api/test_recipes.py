import subprocess
import sys

import pytest

import mammospark

CELL = """
import numpy as np
import xml.sax.saxutils
from math import sqrt as root

WEIGHTS = {"a": (1, 2)}
x = np.zeros(3)

def twice(value, times=WEIGHTS["a"][1]):
    return value if times == 1 else twice(value * 2, times - 1)

def own(patch, mask, *, gain: float = 1):
    return {"value": gain * twice(root(np.sum([x for x in (4, 5)]))) + len(xml.sax.saxutils.escape("<"))}

def with_array(patch, mask):
    return {"value": x[0]}
"""


@pytest.fixture
def cell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, name="cell.py"):
        (tmp_path / name).write_text(text)
        names = {"__name__": "__main__"}
        exec(compile(text, tmp_path / name, "exec"), names)
        return names

    return run


def test_a_function_from_a_cell_works_in_another_process(cell, tmp_path):
    [family] = mammospark.make_recipe("own", features={"method": cell(CELL)["own"], "gain": 2}).features
    assert family.prefix == "own"
    assert family(None, None) == {"value": 2 * 6 + 4}
    module = family.name.partition(":")[0]
    script = f"import {module}; assert {module}.own(0, 0) == dict(value=10)"
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path / "mammospark-methods")


def test_editing_what_a_function_uses_keys_its_results_anew(cell):
    texts = {"first.py": CELL, "same.py": CELL, "edited.py": CELL.replace("value * 2", "value * 3")}
    recipes = [mammospark.make_recipe("own", features=cell(text, name)["own"]) for name, text in texts.items()]
    first, same, edited = (recipe.key("features") for recipe in recipes)
    assert first == same != edited
    assert recipes[2].features[0](None, None) == {"value": 9 + 4}


def test_what_cannot_be_saved_is_refused_with_the_way_out(cell):
    for function, named in [(cell(CELL)["with_array"], "x, a ndarray"), (lambda patch, mask: {}, "a lambda")]:
        with pytest.raises(mammospark.WrongCall, match=f"{named} cannot be sent.*%%writefile"):
            mammospark.make_recipe("own", features=[function])


def test_a_function_of_a_module_is_named_and_not_copied(cell, tmp_path):
    from own_methods import brightness

    recipe = mammospark.make_recipe("own", "cascade", add_features=brightness, outliner=None)
    assert recipe.features[-1].name == "own_methods:brightness"
    assert len(recipe.features) > 1
    assert not list(tmp_path.iterdir())
