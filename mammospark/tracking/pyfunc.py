"""A registered model as `mlflow.pyfunc` loads it: a table in, one row out for each row in, with no Spark."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType, Array, Object, Property

from mammospark.analysis.answers import ANSWER, Answerer
from mammospark.analysis.inputs import ABOUT_IMAGE, FILES
from mammospark.analysis.model import Model
from mammospark.formats.manifest_columns import BOX
from mammospark.learning.descriptors import READING_COLUMNS
from mammospark.records import InputError
from mammospark.tracking import packaging

# `spark_udf` would turn a null among booleans into false, and one among texts into "None". So `flagged` is a number,
# and an absent text is empty.
_OUTPUTS = ANSWER.set(ANSWER.get_field_index("flagged"), pa.field("flagged", pa.float64()))
_SCALARS = {
    pa.string(): DataType.string,
    pa.float64(): DataType.double,
    pa.int32(): DataType.integer,
    pa.bool_(): DataType.boolean,
}


@dataclass(frozen=True)
class Predictor:
    """Columns are named as in a manifest, but `image` and `mask` hold the files' bytes."""

    model: Model
    weights: Path | None

    def predict(self, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        answerer = Answerer(self.model, self.weights, screen=bool((params or {}).get("screen")))
        if model_input.columns.empty:  # MLflow has dropped those that it does not know, and with them the rows
            raise InputError(f"the table has none of the columns {', '.join(_inputs(self.model))}")
        answers = [answer.row() for answer in answerer.answers(model_input.to_dict("records"))]
        columns = {field.name: _column([row[field.name] for row in answers], field.type) for field in _OUTPUTS}
        return pd.DataFrame(columns).set_axis(model_input.index)


def _column(values: list[Any], kind: pa.DataType) -> pd.Series:
    if kind == pa.float64():
        return pd.Series(values, dtype=float)
    return pd.Series([value or "" if kind == pa.string() else list(value or ()) for value in values], dtype=object)


def signature(model: Model) -> ModelSignature:
    """Every input is optional. Unnamed arguments of `spark_udf` take this order: the image, and then its box.

    Only the files have a type: MLflow refuses a whole table over 64-bit integers in a column of doubles.
    """
    inputs = [ColSpec(DataType.binary if name in FILES else AnyType(), name, required=False) for name in _inputs(model)]
    outputs = [ColSpec(_type(field.type), field.name, required=False) for field in _OUTPUTS]
    screen = ParamSpec("screen", DataType.boolean, False)
    return ModelSignature(Schema([*inputs]), Schema([*outputs]), ParamSchema([screen]))


def _inputs(model: Model) -> list[str]:
    pictured = [FILES[0], *BOX, *FILES[1:], *ABOUT_IMAGE] if model.recipe.features else ["modality"]
    return [*pictured, "lesion_type", *(READING_COLUMNS if model.recipe.reading else ())]


def _type(kind: pa.DataType) -> Any:
    if pa.types.is_list(kind):
        return Array(_type(kind.value_type))
    if pa.types.is_struct(kind):
        return Object([Property(field.name, _type(field.type), required=False) for field in kind])
    return _SCALARS[kind]


def _load_pyfunc(data_path: str) -> Predictor:
    return Predictor(*packaging.load(Path(data_path)))
