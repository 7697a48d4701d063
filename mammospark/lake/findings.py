"""Stored scores as a row for each finding, and grouped by lesion."""

from __future__ import annotations

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mammospark.lake.spark import Lake


def frame_scores(lake: Lake, model_id: str) -> DataFrame:
    return lake["picture_scores"].where(F.col("method") == model_id)


def unnested(lake: Lake, model_id: str) -> DataFrame:
    scores = frame_scores(lake, model_id)
    lesions = lake["marked"].select("source", "mark_id", "lesion", "place")
    rows = scores.select("source", "image_id", "frame", "inputs", F.inline("findings"))
    return rows.join(lesions, ["source", "mark_id"], "left")


def lesion_work(lake: Lake, model_id: str) -> DataFrame:
    """A row for each marked lesion, with its diagnosed views. Its `inputs` change when a view arrives or changes."""
    diagnosed = unnested(lake, model_id).where("lesion IS NOT NULL AND p_malignant IS NOT NULL")
    # A copy of an image is not a second view.
    views = diagnosed.join(lake["images"].select("source", "modality"), "source").dropDuplicates(
        ["lesion", "inputs", "mark_id"]
    )
    view = F.struct("inputs", "mark_id", "p_malignant", "outline_source", "place", "names", "values")
    lesions = views.groupBy("lesion", "modality").agg(
        F.sort_array(F.collect_list(view)).alias("views"), F.min("image_id").alias("image_id")
    )
    return lesions.withColumn("inputs", F.md5(F.concat_ws("|", F.col("views.inputs"), F.col("views.mark_id"))))


def findings(lake: Lake, model_id: str) -> DataFrame:
    """A row for each source and finding. A detection is a lesion of its own."""
    combined = lake["lesions"].where(F.col("method") == model_id).select("inputs", "lesion_p_malignant")
    lesions = lesion_work(lake, model_id).join(combined, "inputs").select("lesion", "lesion_p_malignant")
    own = F.when(F.col("origin") == "detected", F.col("p_malignant")).otherwise(F.col("lesion_p_malignant"))
    rows = unnested(lake, model_id).join(lesions, "lesion", "left")
    return rows.withColumn("lesion_p_malignant", own).drop("inputs", "place", "names", "values")
