from pathlib import Path

import pytest

from mammospark.analysis.recipe import BUILT_IN, load_recipe, parse_recipe
from mammospark.records import WrongCall

EXAMPLE = Path(__file__).parents[2] / "conf" / "recipe.toml"


@pytest.mark.parametrize("path", [*sorted(BUILT_IN.glob("*.toml")), EXAMPLE], ids=lambda path: path.stem)
def test_a_recipe_as_a_model_stores_it_reads_back_the_same(path):
    recipe = load_recipe(path)
    assert parse_recipe(recipe.toml(), recipe.name) == recipe


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('outlin = "box"', "unknown key 'outlin'. Did you mean 'outline'"),
        ('outline = "laws"', "unknown method 'laws'.*laws-em"),
        ('outline = { method = "laws-em", varient = "wave" }', "unknown option 'varient'. Did you mean 'variant'"),
        ('outline = { method = "laws-em", variant = "square" }', "variant: Input should be"),
        ('features = ["shape", "shape"]', "appears twice"),
        ('features = ["nowhere:family"]', "cannot import nowhere:family"),
        ("features = []", "names no features"),
        ("features = [3]", "expected a method's name"),
        ("sensitivity = 95", "sensitivity: Input should be less than 1"),
        ("[crop]\ncontxt = 1", "unknown key of .crop. 'contxt'"),
        ("outline = box", "line 2"),
    ],
)
def test_a_mistake_is_named(line, message):
    with pytest.raises(WrongCall, match=message):
        parse_recipe(f'extends = "standard"\n{line}')


def test_features_are_keyed_by_what_changes_their_values_and_by_nothing_else():
    def key(line):
        return parse_recipe(f'extends = "laws-em"\n{line}').key("enhance", "outline", "features")

    assert key("") == key('classifier = "lda"\nsensitivity = 0.5') == key("[crop]\ncontext = 1")
    changes = ["", 'outline = { method = "laws-em", variant = "wave" }', "use_masks = true", "[crop]\ncontext = 2"]
    assert len({key(line) for line in changes}) == len(changes)


def test_naming_an_outline_replaces_the_parents_learned_one():
    assert parse_recipe('extends = "standard"').outliner is not None
    assert parse_recipe('extends = "standard"\noutline = "laws-em"').outliner is None
