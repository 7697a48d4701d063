"""The commands of the README and the manual."""

import contextlib
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

from benchmarks.resilience import succeed
from mammospark.cli import parser
from mammospark.formats.phantom_cohort import write_phantom_cohort

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "conf" / "crontab"]
EXAMPLES = {"MM": "0.1", "SHARE": "0.5", "AUC": "0.01", "N": "1", "TABLE": "images"}


def commands(page):
    return re.findall(r"(?:^|&& )mammospark (.+?)(?: >>\S+)?$", page.read_text(encoding="utf-8"), re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_every_synopsis_is_accepted_with_all_its_options(page):
    for command in commands(page):
        # The first of each choice, without brackets and dots.
        plain = re.sub(r"\[the options.*?]| \| [^]]*|\|[\w.]+|[][]|\.\.\.", "", command)
        assert parser().parse_args([EXAMPLES.get(word, word) for word in shlex.split(plain, comments=True)]).handler


def test_the_examples_run_one_after_another(mammograms, edited, tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI")  # a new user's store, whose versions count from one
    edited(mammograms, lambda rows: rows, "marks.csv")
    outcomes = write_phantom_cohort(tmp_path / "cohort", women=16, prevalence=0.12, shape=(256, 200))
    shutil.move(outcomes.with_name("images"), tmp_path / "archive")
    shutil.move(outcomes, tmp_path / "outcomes.csv")
    with contextlib.chdir(tmp_path):
        for page in ("README.md", "docs/programmes.md", "docs/screening.md"):
            for command in commands(ROOT / page):
                succeed(*shlex.split(command, comments=True))
    assert (tmp_path / "report" / "index.html").is_file()
    breasts = pd.read_csv(tmp_path / "breasts.csv")
    assert breasts["p_malignant"].between(0, 1).all()
    assert len(pd.read_csv(tmp_path / "frames.csv")) == breasts["views_scored"].sum()
