"""Stages for a Spark DataFrame of your own, in your own session. All that can be is checked before a task starts."""

from __future__ import annotations

from collections.abc import Sequence

from pyspark import Broadcast
from pyspark.sql import DataFrame
from pyspark.sql.types import BinaryType, NullType, NumericType, StringType

from mammospark.analysis.answers import ANSWER, FEATURES
from mammospark.analysis.inputs import ABOUT_IMAGE, ABOUT_MARK
from mammospark.analysis.model import Model
from mammospark.api.cells import send_saved
from mammospark.api.models import RecipeSource, opened
from mammospark.formats.manifest_columns import BOX, SPACINGS
from mammospark.records import WrongCall
from mammospark.stages.answering import add_features, add_findings
from mammospark.workflows.job import ship


def with_findings(
    rows: DataFrame,
    model: str | None = None,
    *,
    recipe: RecipeSource | None = None,
    image: str | None = None,
    screen: bool = False,
) -> DataFrame:
    """Each row with its results: a mark is diagnosed, and a mammogram with none is screened. With `screen`, both.

    Columns are named as in a manifest. `image` names the one with the files' bytes or paths, if that is neither
    "image" nor "content". A row that cannot be used has the status "failed", and an `error`.
    """
    given = _checked(rows, image, ANSWER.names)
    return add_findings(_spread(rows, given), given, *_shared(rows, model, recipe), screen)


def with_features(
    rows: DataFrame, model: str | None = None, *, recipe: RecipeSource | None = None, image: str | None = None
) -> DataFrame:
    """Each row with the `features` of its mark, as a map from their names, and its `outline`; or with an `error`."""
    given = _checked(rows, image, FEATURES.names)
    if not given.keys() & {"x", "mask"}:
        raise WrongCall("features are measured on marks: add the columns x, y, width and height, or mask")
    return add_features(_spread(rows, given), given, *_shared(rows, model, recipe))


def _checked(rows: DataFrame, image: str | None, added: Sequence[str]) -> dict[str, str]:
    """For each of a manifest's names, its column. Like Spark, it takes no notice of case."""
    if not isinstance(rows, DataFrame):
        raise WrongCall(f"expected a Spark DataFrame, not {type(rows).__module__}.{type(rows).__name__}")
    columns = {column.lower(): column for column in rows.columns}
    if len(columns) < len(rows.columns):
        raise WrongCall(f"two columns have one name, among {', '.join(rows.columns)}; rename or drop one")
    if clashes := [name for name in added if name in columns]:
        raise WrongCall(f"the result adds {', '.join(clashes)}, which the DataFrame already has; rename or drop that")
    wanted = [image.lower()] if image else ["image", "content"]
    if not (found := [columns[name] for name in wanted if name in columns]):
        raise WrongCall(f"there is no column {' or '.join(wanted)} among {', '.join(rows.columns)}; name it as image=")
    given = {"image": found[0]} | {
        name: columns[name] for name in ("mask", *ABOUT_IMAGE, *ABOUT_MARK) if name in columns
    }
    for together in (BOX, SPACINGS):
        if 0 < len(lacking := [name for name in together if name not in given]) < len(together):
            raise WrongCall(f"there is no column {' or '.join(lacking)}; give all of {', '.join(together)}, or none")
    kinds = dict.fromkeys(("image", "mask"), ("bytes or a path", BinaryType))
    for name, (expected, kind) in (
        kinds | dict.fromkeys((*BOX, *SPACINGS, "frame"), ("a number", NumericType))
    ).items():
        if name in given and not isinstance(held := rows.schema[given[name]].dataType, kind | StringType | NullType):
            raise WrongCall(f"the column {given[name]} holds {held.simpleString()}, and must hold {expected}")
    return given


def _spread(rows: DataFrame, given: dict[str, str]) -> DataFrame:
    """A list of paths is small, so Spark reads it in one task, which would leave the other cores idle."""
    cores = rows.sparkSession.sparkContext.defaultParallelism
    if rows.isStreaming or rows.schema[given["image"]].dataType != StringType() or rows.rdd.getNumPartitions() >= cores:
        return rows
    return rows.repartition(cores)


def _shared(rows: DataFrame, model: str | None, recipe: RecipeSource | None) -> tuple[Broadcast[Model], str | None]:
    method, context = opened(model, recipe), rows.sparkSession.sparkContext
    send_saved(rows.sparkSession)
    return context.broadcast(method.model), ship(context, method.weights)
