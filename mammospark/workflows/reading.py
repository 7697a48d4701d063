"""The part of `ingest` that decodes new and changed files, and commits their tiles."""

from __future__ import annotations

import shutil
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
from pyspark import Accumulator
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from mammospark.lake.privacy import Admission
from mammospark.stages.decoding import decode_files
from mammospark.stages.listing import FOLDER, list_members
from mammospark.stages.rewriting import FRAMES, copy_frames
from mammospark.stages.stage import Row
from mammospark.workflows import job as jobs
from mammospark.workflows.job import Job
from mammospark.workflows.summary import Tally

_USUAL_BYTES = 2 << 20
"""A batch holds more files where they are smaller than this, since each commit has a cost of its own."""


@dataclass
class Reader:
    job: Job
    admission: Admission
    options: Row
    """`default_modality`, `default_spacing_mm` and `site`, which hold for a file until they are given anew."""
    vouched: Collection[str] = ()
    """Files whose patient a manifest names, whatever their header says."""
    tally: Tally = field(default_factory=Tally)
    unchanged: int = 0
    restated: int = 0
    forgotten: int = 0

    def read(self, listing: DataFrame) -> None:
        job, lake = self.job, self.job.lake
        known = lake["files"].select("source", F.col("stamp").alias("known"), "passing", "reason", *self.options)
        # A folder has a row only if it once could not be listed.
        files = self._compared(listing, known).where(f"stamp <> '{FOLDER}' OR reason IS NOT NULL")
        files = job.kept(files.withColumn("is_zip", F.lower("source").endswith(".zip")))
        sizes = self._sizes(files)
        if sizes["zips"]:
            zips = files.where("is_zip AND (changed OR restated)").select("source", "stamp", "size")
            members = job.kept(self._compared(list_members()(zips.repartition(job.cores)), known))
            inner = self._sizes(members.withColumn("is_zip", F.lit(False)))
            if inner["restated"]:
                self._restate(members)
            self._decode(members.where("changed"), inner)
            # An archive's own row says that all its members are settled, so that it need not be opened again.
            owned = members.select("source", F.try_element_at("within", F.lit(1)).alias("archive"))
            unsettled = owned.join(lake["files"].where("passing"), "source", "semi").select("archive")
            opened = owned.where("archive IS NULL").select("source").union(unsettled)
            self._settle(files.where("is_zip AND changed").join(opened, "source", "anti"))
        if sizes["restated"]:
            self._restate(files)
        if sizes["folders"]:
            self._settle(files.where(f"stamp = '{FOLDER}'"))
        self._decode(files.where(f"changed AND NOT is_zip AND stamp <> '{FOLDER}'"), sizes)

    def _compared(self, listing: DataFrame, known: DataFrame) -> DataFrame:
        tombstones = self.admission.forgotten
        if tombstones.tokens:
            for parts in ((F.lit("file"), "source", "stamp"), (F.lit("mask"), "source")):
                token = F.sha2(F.concat_ws("\n", F.lit(tombstones.salt), *parts), 256)
                listing = listing.join(self.job.lake.stored("forgotten"), token == F.col("token"), "anti")
        changed = F.expr("known IS DISTINCT FROM stamp OR passing IS TRUE")
        restated = ~changed & (F.struct(*self.options) != F.struct(*(v.alias(k) for k, v in self._stated().items())))
        compared = listing.join(known, "source", "left")
        return compared.withColumns({"changed": changed, "restated": restated}).withColumns(self._stated())

    def _stated(self) -> dict[str, Column]:
        return {name: F.coalesce(F.lit(value), name) for name, value in self.options.items()}

    def _sizes(self, files: DataFrame) -> Row:
        plain = f"changed AND NOT is_zip AND stamp <> '{FOLDER}'"
        [sizes] = files.selectExpr(
            "count_if(NOT changed) AS unchanged",
            "count_if(restated) AS restated",
            "count_if(is_zip AND (changed OR restated)) AS zips",
            f"count_if(stamp = '{FOLDER}') AS folders",
            f"count_if({plain}) AS new",
            f"avg(size) FILTER (WHERE {plain}) AS bytes",
        ).collect()
        self.unchanged += sizes["unchanged"]
        self.restated += sizes["restated"]
        return sizes.asDict()

    def _restate(self, files: DataFrame) -> None:
        lake = self.job.lake
        lake.add("files", lake["files"].join(files.where("restated"), "source", "semi").withColumns(self._stated()))

    def _settle(self, containers: DataFrame) -> None:
        """Rows with neither an image nor a reason."""
        self.job.lake.add("files", containers.select("source", "stamp", *self.options))

    def _decode(self, todo: DataFrame, sizes: Row) -> None:
        if sizes["new"]:
            per_core = jobs.BATCH_PER_CORE * int(min(max(_USUAL_BYTES / max(sizes["bytes"], 1), 1), 8))
            todo = todo.select("source", "stamp", *self.options)
            tried = self.job.in_batches("Reading files", todo, "source", self._batch, per_core=per_core)
            self.tally.tried += tried

    def _batch(self, batch: DataFrame, done: Accumulator[int]) -> None:
        lake = self.job.lake
        folder = lake.new_folder("tiles")
        try:
            files = self._admitted(decode_files(folder)(batch, done).toArrow().to_pylist())
            frames = self._new_frames(folder, files)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        kept = {folder.parent / frame["file"] for frame in frames}
        for leftover in set(folder.iterdir()) - kept:
            leftover.unlink()
        if not kept:
            folder.rmdir()
        # The index goes first. If the job dies between these commits, it points to no committed file, and is replaced.
        lake.add_rows("frames", frames)
        lake.commit("tiles", sorted(kept))
        new = lake.without_repeated_faults("files", [file for file in files if "source" in file], "source", "stamp")
        lake.add_rows("files", new)
        self.tally.count(file["reason"] for file in new if not file["skipped"])
        self.tally.skip(file["reason"] for file in new if file["skipped"])

    def _admitted(self, files: list[Row]) -> list[Row]:
        """Of a forgotten patient's file, only the `places` of its tiles are left, for them to be dropped."""
        tombstones, admitted, tokens = self.admission.forgotten, [], []
        for file in map(self.admission.disguised, files):
            source = file["source"]
            if tombstones.has("image", file["image_id"]) or (
                tombstones.has_patient(file) and source not in self.vouched
            ):
                tokens += [tombstones.token("file", source, file["stamp"]), tombstones.token("path", source)]
                file = {"image_id": None, "places": file["places"]}
            admitted.append(file)
        self.job.lake.add_rows("forgotten", [{"token": token} for token in tokens])
        self.forgotten += len(tokens) // 2
        self.tally.tried -= len(tokens) // 2
        return admitted

    def _new_frames(self, folder: Path, files: list[Row]) -> list[Row]:
        """One copy of each image that the lake lacks. That an image is a copy shows only once it is decoded."""
        lake = self.job.lake
        committed = set(lake.paths("tiles"))
        indexed = lake.lookup("frames", image_id=[file["image_id"] for file in files if file["image_id"]])
        held = {None} | {frame["image_id"] for frame in indexed.to_pylist() if frame["file"] in committed}
        frames, spoiled = [], set()
        for file in files:
            places = [place | {"file": f"{folder.name}/{place['file']}"} for place in file["places"] or []]
            if file["image_id"] in held:
                spoiled |= {place["file"] for place in places}
            else:
                frames += [{"image_id": file["image_id"], "frame": n} | place for n, place in enumerate(places)]
                held.add(file["image_id"])
        moving: dict[str, list[Row]] = {}
        for frame in (frame for frame in frames if frame["file"] in spoiled):
            moving.setdefault(frame["file"], []).append(frame)
        if not moving:
            return frames
        groups = lake.from_rows(
            [{"frames": own} for own in moving.values()], pa.schema({"frames": pa.list_(pa.struct(FRAMES))})
        )
        moved = copy_frames(folder)(groups.repartition(min(len(moving), self.job.cores))).toArrow().to_pylist()
        return [frame for frame in frames if frame["file"] not in spoiled] + moved
