"""Images and their stored scores, gathered by patient, study and side."""

from __future__ import annotations

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from mammospark.analysis.screening import DETECTOR_FAILED, USUAL_KINDS, WHOLE_BREAST
from mammospark.lake.spark import Lake

WHOSE = ["patient", "patient_id", "issuer", "study", "study_id", "study_date", "laterality"]
LESION_TYPES = ("mass", "calcification")
_SHOWN = ["source", *WHOSE, "modality", "view", "kind"]
_SIGHTING = ("confidence", "p_malignant", "lesion_type")
_FROM_ABOVE = "^(CC|XCC|FB|CV)"
_FROM_THE_SIDE = "^(MLO|ML|LM|LMO|SIO|ISO|AT)"


def members(lake: Lake) -> DataFrame:
    """A row for each frame of each file, read or not, with its `breast`.

    An image with no known study or no side could be anyone's, or either breast, so it stands alone.
    """
    read = lake["pictures"].select(*_SHOWN, "image_id", "frame", "picture")
    rows = read.unionByName(lake["unread"].select(_SHOWN), allowMissingColumns=True)
    alone = F.when(F.col("study").isNull() | F.col("laterality").isNull(), F.coalesce("image_id", "source"))
    return rows.withColumn("breast", F.md5(F.to_json(F.struct("study", "laterality", alone.alias("alone")))))


def _searches(lake: Lake, model_id: str) -> DataFrame:
    """The first sound search of each picture, whatever marks it had then, so that no later mark can move it."""
    scores = lake["stored_scores"].where(F.col("method") == model_id)
    pictures = lake["pictures"].select("image_id", "frame", "picture").distinct()
    scores = scores.join(pictures, ["image_id", "frame"]).where("startswith(inputs, concat(picture, '|'))")
    detected = F.filter("findings", lambda one: one.origin == "detected")
    detections = F.transform(detected, lambda one: F.struct(*(one[name].alias(name) for name in _SIGHTING)))
    broken = F.exists("not_assessed", lambda why: why.endswith(DETECTOR_FAILED))
    state = (
        F.when((F.size("assessed") > 0) & ~broken, "scored")
        .when(F.col("status") == "skipped", "skipped")
        # With no detector that applies, nothing failed and nothing was searched.
        .when(broken | F.col("assessed").isNull() | F.col("reason").startswith("not screened"), "failed")
        .otherwise("unsearched")
    )
    result = F.struct(state.alias("state"), "assessed", "density_grade", detections.alias("detections"))
    merit = F.struct(state == "scored", ~F.col("passing").eqNullSafe(True), -F.col("revision"), "inputs")
    return scores.groupBy("picture").agg(F.max_by(result, merit).alias("result")).select("picture", "result.*")


def _images(lake: Lake, model_id: str) -> DataFrame:
    """A row for each breast and distinct image, or unread file. Its `state` is null if it is no view of the breast."""
    rows = members(lake).join(_searches(lake, model_id), "picture", "left")
    unscored = F.when(F.col("image_id").isNull(), "failed").otherwise("waiting")
    state = F.coalesce("state", F.when(F.col("kind").isin(*USUAL_KINDS), unscored))
    is_view = F.col("kind").isin(*WHOLE_BREAST) & (F.coalesce("modality", F.lit("MG")) == "MG") & (state != "skipped")
    rows = rows.withColumn("state", F.when(is_view, state)).withColumn("image", F.coalesce("image_id", "source"))
    # Of an image's copies, one that was searched stands for it.
    copies = Window.partitionBy("breast", "image", "frame").orderBy(
        F.col("state").eqNullSafe("scored").desc(), F.col("state").isNull(), F.col("view").isNull(), "picture", "source"
    )
    rows = rows.repartition("breast").withColumn("copy", F.row_number().over(copies)).where("copy = 1")
    scored = F.col("state") == "scored"
    worst = [F.when(F.bool_or(F.col("state") == name), name) for name in ("failed", "waiting", "unsearched", "scored")]
    return rows.groupBy("breast", "image").agg(
        *(F.min(name).alias(name) for name in (*WHOSE, "modality", "view", "image_id")),
        F.coalesce(*worst).alias("state"),
        F.first(F.when(scored, F.col("assessed")), ignorenulls=True).alias("assessed"),
        F.avg(F.when(scored, F.col("density_grade"))).alias("density_grade"),
        F.sort_array(F.flatten(F.collect_list(F.when(scored, F.col("detections"))))).alias("detections"),
    )


def _gathered(lake: Lake, model_id: str) -> DataFrame:
    def count(holds: Column) -> Column:
        return F.count_if(holds).cast("int")

    scored, view = F.col("state") == "scored", F.col("view")
    sides = [F.least(count(scored & view.rlike(names)), F.lit(1)) for names in (_FROM_ABOVE, _FROM_THE_SIDE)]
    # A view with no name may be either of the two.
    unnamed = count(scored & ~F.coalesce(view.rlike(f"{_FROM_ABOVE}|{_FROM_THE_SIDE}"), F.lit(False)))
    evidence = F.struct("image_id", "detections", "density_grade")
    rows = (
        _images(lake, model_id)
        .groupBy("breast")
        .agg(
            *(F.min(name).alias(name) for name in (*WHOSE, "modality")),  # MG sorts before US
            F.sort_array(F.collect_list("image_id")).alias("image_ids"),
            F.sort_array(F.collect_list(F.when(scored, evidence))).alias("views"),
            F.avg(F.when(scored, F.col("density_grade"))).alias("density_grade"),
            *(
                (count(scored & F.array_contains("assessed", kind)) == count(scored)).alias(kind)
                for kind in LESION_TYPES
            ),
            count(scored).alias("views_scored"),
            count(F.col("state") == "failed").alias("views_failed"),
            ((sides[0] + sides[1] + unnamed >= 2) & (count(F.col("state") != "scored") == 0)).alias("whole"),
        )
    )
    # It starts with an image's id, by which `forget` finds the row.
    inputs = F.concat_ws("|", F.get("views", 0)["image_id"], F.md5(F.to_json(F.struct("patient", "views"))))
    return rows.withColumn("inputs", inputs)


def breast_work(lake: Lake, model_id: str) -> DataFrame:
    """A row for each `breast` that has a searched view. Its `inputs` change only when those views do."""
    rows = _gathered(lake, model_id).where("views_scored > 0").withColumn("image_ids", F.col("views.image_id"))
    return rows.select("breast", "inputs", "patient", "patient_id", "image_ids", "views", "density_grade")


def breasts(lake: Lake, model_id: str) -> DataFrame:
    """A row for each patient, study and side, whether or not it was scored. `breast` is its key under any model."""
    stored = lake["breast_scores"].where(F.col("method") == model_id).drop("method")
    rows = _gathered(lake, model_id).join(stored, "inputs", "left")
    scored = F.col("suspicion").isNotNull()
    status = F.when(~scored, "unscored").when(F.col("whole"), "complete").otherwise("partial")
    kinds = F.array(*map(F.lit, LESION_TYPES))
    assessed = F.array_compact(F.array(*(F.when(scored & F.col(kind), kind) for kind in LESION_TYPES)))
    return rows.select(
        "breast",
        *WHOSE,
        "modality",
        status.alias("status"),
        F.when(scored, F.col("views_scored")).otherwise(0).alias("views_scored"),
        *("views_failed", "suspicion", "p_malignant", "recalled", "breast_density"),
        *(F.when(scored & F.col(kind), "assessed").otherwise("not assessed").alias(kind) for kind in LESION_TYPES),
        assessed.alias("assessed"),
        F.array_except(kinds, assessed).alias("not_assessed"),
        *("trained_on", "image_ids"),
    )
