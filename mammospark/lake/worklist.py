"""A lake as a reviewer sees it: a row for each study, and the frames of a few."""

from __future__ import annotations

from collections.abc import Mapping

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from mammospark.lake.breasts import breasts
from mammospark.lake.cancers import diagnosed_sides
from mammospark.lake.findings import findings, frame_scores
from mammospark.lake.plans import PICTURE
from mammospark.lake.spark import Lake
from mammospark.lake.tables import BOX

MOST_DETECTIONS = 3
"""Of each type on a frame."""
MOST_IMAGES = 16
MOST_FRAMES = 12
MOST_EARLIER = 2

_SIDE = ["study", "laterality"]
_FRAME = ["image_id", "frame"]
_STRONGEST = f"""filter(findings, f -> f.origin = 'marked' OR {MOST_DETECTIONS} > size(filter(findings,
    g -> g.origin = 'detected' AND g.lesion_type = f.lesion_type AND g.confidence > f.confidence)))"""
_HIT = """exists(findings, f -> f.origin = 'detected' AND exists(cancers, c ->
    f.x + f.width / 2 BETWEEN c.x AND c.x + c.width AND f.y + f.height / 2 BETWEEN c.y AND c.y + c.height))"""
_FLAGGED = "array_max(transform(filter(findings, f -> array_contains(cancers.mark_id, f.mark_id)), f -> f.flagged))"
# A reader's opinion changes no ranking.
_P_MARKED = """array_max(transform(filter(lesions, l -> exists(marks, m -> m.mark_id = l.mark_id AND NOT m.by_reader)),
    l -> l.lesion_p_malignant))"""
# With no suspicion there are only marks to go by. A frame whose marks have changed has lost its findings for now.
_STATUS = """CASE
    WHEN suspicion IS NOT NULL THEN IF(whole AND NOT coalesce(wanting, true), 'complete', 'partial')
    WHEN p_marked IS NOT NULL THEN IF(wanting OR views_failed > 0 OR searched, 'partial', 'complete')
    ELSE 'unscored' END"""
_MISSED = """CASE
    WHEN NOT cancer OR caught THEN NULL
    WHEN NOT caught THEN 'not recalled'
    WHEN NOT hit THEN 'not detected'
    WHEN NOT flagged THEN 'called benign' END"""


def study_of() -> Column:
    """An image of no known patient is a study of its own."""
    return F.coalesce("study", "image_id").alias("study")


def lesion_scores(lake: Lake, model_id: str) -> DataFrame:
    """For each source and frame with scored marks, their `lesions`."""
    marked = findings(lake, model_id).where("origin = 'marked'").groupBy("source", "frame")
    return marked.agg(F.collect_list(F.struct("mark_id", "lesion_p_malignant")).alias("lesions"))


def _pictures(lake: Lake) -> DataFrame:
    return lake["pictures"].select("source", study_of(), "view", "frames", "image_pathology", *PICTURE)


def _scored_frames(lake: Lake, model_id: str, pictures: DataFrame, lesions: DataFrame) -> DataFrame:
    """A row for each study and frame, with its marks and its strongest findings."""
    mark = F.struct("mark_id", *BOX, "lesion_type", "pathology", "shape", "margin", "assessment", "by_reader")
    marks = lake["marks"].groupBy(_FRAME).agg(F.sort_array(F.collect_list(mark)).alias("marks"))
    scores = frame_scores(lake, model_id).select(
        *("source", "frame", "status", "assessed", "not_assessed", "flags"),
        F.transform(F.expr(_STRONGEST), lambda one: one.dropFields("names", "values")).alias("findings"),
        (F.size("findings") - F.size(F.expr(_STRONGEST))).alias("weaker"),
    )
    rows = pictures.join(scores, ["source", "frame"], "left").join(lesions, ["source", "frame"], "left")
    copies = Window.partitionBy("study", *_FRAME)
    best = copies.orderBy(F.col("status").eqNullSafe("scored").desc(), F.col("view").isNull(), "source")
    rows = rows.withColumns(
        {
            "copy": F.row_number().over(best),
            "unlocated": F.bool_or(F.col("image_pathology") == "malignant").over(copies),
        }
    )
    rows = rows.where("copy = 1").drop("copy", "source", "image_pathology").fillna({"status": "unscored", "weaker": 0})
    return rows.join(marks, _FRAME, "left")


def studies(lake: Lake, model_id: str, lesions: DataFrame) -> DataFrame:
    """A row for each study, with its `sides` nested."""
    seen = _seen_sides(_scored_frames(lake, model_id, _pictures(lake), lesions))
    rows = _beside(_beside(_scored_sides(lake, model_id), seen), diagnosed_sides(lake))
    rows = rows.fillna(False, ["known", "diagnosed", "unsided"])
    study, sided = Window.partitionBy("study"), F.col("known") | F.col("diagnosed")
    unsided = F.col("unsided") & ~F.bool_or(sided).over(study)
    # A cancer of unknown side is found if either breast is recalled.
    caught = F.when(unsided, F.max("recalled").over(study)).otherwise(F.col("recalled"))
    rows = rows.withColumns({"cancer": sided | unsided, "unsided": unsided, "caught": caught})
    rows = rows.withColumns({"status": F.expr(_STATUS), "missed": F.expr(_MISSED)})
    scores = ("suspicion", "p_malignant", "p_marked", "recalled")
    side = F.struct("laterality", "status", *scores, "not_assessed", "density", "cancer", "unsided", "missed")
    unread = lake["unread"].groupBy("study").agg(F.count("*").alias("unread"))
    rows = rows.groupBy("study").agg(
        *(F.min(name).alias(name) for name in ("patient", "patient_id", "issuer", "study_date")),
        *(F.max(name).alias(name) for name in ("suspicion", "p_marked", "trained_on")),
        *(_united(name) for name in ("modalities", "flags", "image_ids")),
        F.sort_array(F.collect_list(side), asc=False).alias("sides"),
        F.bool_or(F.col("status") != "complete").alias("incomplete"),
        F.bool_or(F.col("missed").isNotNull()).alias("missed"),
        # With neither a place nor a recall threshold, there is no telling whether it was found.
        F.bool_or(F.expr("cancer AND coalesce(caught, hit, flagged) IS NULL")).alias("unjudged"),
    )
    return rows.join(unread, "study", "left").fillna({"unread": 0})


def _beside(sides: DataFrame, more: DataFrame) -> DataFrame:
    """A left join by study and side, in which the unknown side is a side."""
    more = more.withColumnsRenamed({"study": "of_study", "laterality": "of_side"})
    return sides.join(more, F.expr("study = of_study AND laterality <=> of_side"), "left").drop("of_study", "of_side")


def _scored_sides(lake: Lake, model_id: str) -> DataFrame:
    """A study's images of no known side are breasts of their own, and are shown as one."""
    rows = breasts(lake, model_id).withColumn("study", F.coalesce("study", F.get("image_ids", 0)))
    return rows.groupBy(_SIDE).agg(
        *(F.min(name).alias(name) for name in ("patient", "patient_id", "issuer", "study_date")),
        *(F.max(name).alias(name) for name in ("suspicion", "p_malignant", "recalled", "trained_on", "views_failed")),
        F.max("breast_density").alias("density"),
        F.bool_and(F.col("status") == "complete").alias("whole"),
        _united("not_assessed", F.when(F.col("suspicion").isNotNull(), F.col("not_assessed"))),
    )


def _seen_sides(frames: DataFrame) -> DataFrame:
    frames = frames.withColumn("cancers", F.filter("marks", lambda mark: mark.pathology == "malignant"))
    located, searched = F.size("cancers") > 0, F.size("assessed") > 0
    return frames.groupBy(_SIDE).agg(
        F.collect_set("image_id").alias("image_ids"),
        F.collect_set("modality").alias("modalities"),
        _united("flags"),
        F.max(F.expr(_P_MARKED)).alias("p_marked"),
        F.bool_or(F.col("status").isin("unscored", "failed", "partial")).alias("wanting"),
        F.bool_or(searched).alias("searched"),
        F.bool_or(located | F.col("unlocated")).alias("known"),
        F.bool_or(F.when(located & searched, F.expr(_HIT))).alias("hit"),
        F.bool_or(F.expr(_FLAGGED)).alias("flagged"),
    )


def _united(name: str, lists: Column | None = None) -> Column:
    return F.sort_array(F.array_distinct(F.flatten(F.collect_set(name if lists is None else lists)))).alias(name)


def earlier_than(chosen: DataFrame, studies: DataFrame) -> DataFrame:
    """The latest studies of each chosen one's patient before it, under its identity as `page`."""
    later = chosen.select(
        F.col("study").alias("page"), "patient", F.col("study_date").alias("until"), F.col("modalities").alias("like")
    )
    rows = studies.join(F.broadcast(later), "patient").where("study_date < until AND size(image_ids) > 0")
    order = Window.partitionBy("page").orderBy(
        F.arrays_overlap("modalities", "like").desc(), F.desc("study_date"), "study"
    )
    return rows.withColumn("age", F.row_number().over(order)).where(F.col("age") <= MOST_EARLIER)


def frames_to_draw(lake: Lake, model_id: str, lesions: DataFrame, chosen: DataFrame) -> DataFrame:
    """A bounded number for each chosen `study`: the most suspicious, and of a volume also evenly spaced ones."""
    frames = _scored_frames(lake, model_id, _pictures(lake).join(chosen, "study", "semi"), lesions)
    marked = F.when(F.size("marks") > 0, 1 + F.coalesce(F.array_max("lesions.lesion_p_malignant"), F.lit(0)))
    image, half = Window.partitionBy("study", "image_id"), MOST_FRAMES // 2
    rows = frames.withColumn("interest", F.coalesce(marked, F.array_max("findings.confidence")))
    rows = rows.withColumns(
        {
            "place": F.row_number().over(image.orderBy(F.desc("interest"), "frame")),
            "best": F.max("interest").over(image),
        }
    )
    # Ultrasound may have dozens of images, and must not crowd out the mammograms.
    order = Window.partitionBy("study").orderBy(F.col("modality").eqNullSafe("MG").desc(), F.desc("best"), "image_id")
    stride = F.ceil(F.col("frames") / half)
    spaced = F.col("frame") % stride == F.floor(stride / 2)
    wanted = (F.col("frames") <= MOST_FRAMES) | spaced | (F.col("interest").isNotNull() & (F.col("place") <= half))
    rows = rows.withColumn("rank", F.dense_rank().over(order)).where(wanted & (F.col("rank") <= MOST_IMAGES))
    said = lake["labels"].where("opinion IS NOT NULL AND x IS NOT NULL").groupBy(_FRAME)
    opinions = said.agg(F.sort_array(F.collect_set(F.struct(*BOX, "opinion"))).alias("opinions"))
    return rows.drop("interest", "place", "best", "rank").join(opinions, _FRAME, "left")


def similar_marks(lake: Lake, frames: DataFrame) -> DataFrame:
    """The training cases that these frames' findings name, as far as this lake holds them."""
    named = frames.select(F.explode(F.flatten("findings.similar_cases")).alias("case")).select("case.mark_id")
    marks = lake["marks"].join(named, "mark_id", "semi").select("mark_id", *_FRAME, *BOX)
    rows = marks.join(lake["pictures"].select("source", *PICTURE), _FRAME)
    first = Window.partitionBy("mark_id").orderBy(F.col("modality").isNull(), "source")
    return rows.withColumn("copy", F.row_number().over(first)).where("copy = 1").drop("copy", "source")


def reject_counts(lake: Lake, causes: Mapping[str, str], other: str) -> dict[tuple[str, str], int]:
    """By stage, and by the first of `causes` whose pattern the reason matches."""
    matches = [F.when(F.lower("reason").rlike(pattern), cause) for cause, pattern in causes.items()]
    counts = lake["rejects"].groupBy("stage", F.coalesce(*matches, F.lit(other))).count().collect()
    return {(stage, cause): count for stage, cause, count in sorted(counts)}
