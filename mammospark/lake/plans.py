"""Work for the executors: references to frames, with their marks. No plan touches the pixel table."""

from __future__ import annotations

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from mammospark.lake.spark import Lake
from mammospark.lake.tables import BOX

PICTURE = [
    *("image_id", "frame", "file", "row_group", "rows", "columns", "greyscale"),
    *("modality", "kind", "laterality", "row_spacing_mm", "column_spacing_mm", "sweep_offset_mm"),
]


def inputs(reading: bool) -> Column:
    return F.col("inputs_and_reading" if reading else "inputs").alias("inputs")


def frame_work(lake: Lake, reading: bool, chosen: DataFrame | None = None) -> DataFrame:
    """A row for each distinct frame among those `chosen` by source and frame."""
    pictures = lake["pictures"] if chosen is None else lake["pictures"].join(chosen, ["source", "frame"], "semi")
    return _with_marks(lake, pictures.select(inputs(reading), "slice_id", *PICTURE), reading)


def mark_work(lake: Lake, reading: bool, chosen: DataFrame | None = None) -> DataFrame:
    """A row for each distinct mark among those `chosen` by source and mark: its frame's row, and its `mark_id`."""
    marked = lake["marked"] if chosen is None else lake["marked"].join(chosen, ["source", "mark_id"], "semi")
    pictures = lake["pictures"].select("source", "slice_id", *PICTURE)
    rows = marked.select(inputs(reading), "mark_id", "source", "frame").join(pictures, ["source", "frame"])
    return _with_marks(lake, rows.drop("source"), reading)


def _with_marks(lake: Lake, rows: DataFrame, reading: bool) -> DataFrame:
    # Labels stay behind, and so does the radiologist's reading unless the recipe asks for it.
    shown = (F.col("reading") if reading else F.lit(None).cast("string")).alias("reading")
    mark = F.struct("mark_id", *BOX, "mask_x", "mask_y", "mask", "lesion_type", "lesion_id", shown)
    marks = lake["marks"].groupBy("image_id", "frame").agg(F.sort_array(F.collect_list(mark)).alias("marks"))
    parts = lake["pictures"].where("slice_id IS NOT NULL").select("slice_id", *PICTURE).distinct()
    parts = parts.join(marks, ["image_id", "frame"], "left")
    sweeps = parts.groupBy("slice_id").agg(F.sort_array(F.collect_list(F.struct(*PICTURE, "marks"))).alias("sweeps"))
    return rows.dropDuplicates(["inputs"]).join(marks, ["image_id", "frame"], "left").join(sweeps, "slice_id", "left")
