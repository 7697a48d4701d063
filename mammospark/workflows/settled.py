"""Knowing that a model has nothing to score, without opening Spark, the model or what they import."""

from __future__ import annotations

from mammospark.lake.store import Store
from mammospark.tracking.registry import RegisteredModel
from mammospark.workflows.summary import Summary

_READ_BY_SCORING = ("files", "frames", "entries", "marks", "scores", "lesions", "breasts")


def settle(lake: Store, registered: RegisteredModel) -> None:
    lake.add_rows("settled", [{"method": registered.id, "inputs": _revisions(lake)}])


def if_settled(lake: Store, registered: RegisteredModel) -> Summary | None:
    """What `score` has to say if no table has changed since this model left nothing undone."""
    if not lake.lookup("settled", method=[registered.id], inputs=[_revisions(lake)]).num_rows:
        return None
    lake.use(**lake.scored_by(registered.id))
    summary = Summary()
    summary.say(f"Scored 0 new frames and 0 marked lesions with {registered}: nothing is new.", frames_scored=0)
    return summary


def _revisions(lake: Store) -> str:
    return " ".join(f"{lake.snapshots[table].metadata().id}@{lake.revision(table)}" for table in _READ_BY_SCORING)
