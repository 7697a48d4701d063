"""`demo`: every job, on generated phantoms."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from mammospark.analysis.recipe import load_recipe
from mammospark.formats.phantom_archive import write_phantom_archive
from mammospark.tracking import runs
from mammospark.tracking.registry import resolve
from mammospark.workflows.evaluate import evaluate
from mammospark.workflows.export import export
from mammospark.workflows.extract import Extraction, extract
from mammospark.workflows.ingest import ingest
from mammospark.workflows.job import open_job
from mammospark.workflows.report import report
from mammospark.workflows.score import score
from mammospark.workflows.session import spark_session
from mammospark.workflows.status import status
from mammospark.workflows.summary import Progress, Summary
from mammospark.workflows.train import train

_PHANTOMS = "All figures come from generated phantoms, and say nothing about patients."
_TRAINING = "manifest LIKE '%-training/manifest.csv'"


def demo(folder: Path, progress: Progress, show: Callable[[str, Summary], None]) -> Summary:
    """`show` gets each job's command and summary as it finishes."""
    spark_session()
    show("", Summary([f"Generating mammograms and ultrasound in {folder}. {_PHANTOMS}"]))
    manifests = [
        # Boxes alone for mammograms, and masks for ultrasound, as the public collections have them.
        write_phantom_archive(
            folder / f"{modality}-{use}", patients=count, modality=modality, seed=seed, masks=modality == "US"
        )
        for modality in ("MG", "US")
        for seed, (use, count) in enumerate([("training", 36), ("test", 14)])
    ]
    lake, recipe = folder / "lake", load_recipe("standard")
    with open_job(lake, progress, create=True) as job:
        show(f"ingest {folder}/*/manifest.csv --lake {lake}", ingest(job, manifests))
        show(f"extract --lake {lake}", extract(job, Extraction.of(job, recipe)))
        trained = train(job, "demo", recipe, _TRAINING)
        show(f'train --lake {lake} --name demo --where "{_TRAINING}"', trained)
        uri = f"models:/demo/{trained.figures['version']}"
        model = resolve(uri, job.scratch)
        show(f"score --lake {lake} --model {uri}", score(job, model))
        show(f"evaluate --lake {lake} --model {uri}", evaluate(job, model))
        for table in ("features", "findings", "breasts"):
            out = folder / f"{table}.csv"
            show(f"export {table} --lake {lake} --out {out}", export(job, table, out))
        show(f"report --lake {lake} --out {folder / 'report'}", report(job, folder / "report", None, None, 20, 10))
    show(f"status --lake {lake}", status(lake))
    ui = f"MLFLOW_DISABLE_TELEMETRY=true mlflow ui --backend-store-uri {runs.shown(runs.tracking_uri())}"
    places = [f"The report: {folder / 'report' / 'index.html'}", f"Scores and outlines: {folder / 'findings.csv'}"]
    return Summary(["", _PHANTOMS, *places, f"Runs, plots and the model: {ui}"])
