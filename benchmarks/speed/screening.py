"""Screening a mammogram from its tiles, and reading them, against opening it from lossless JPEG 2000."""

from __future__ import annotations

import imagecodecs
import numpy as np

from benchmarks.speed import specimens
from benchmarks.speed.rows import Row, processor_seconds
from mammospark.formats.tiles import tile_frame

AGAINST = "decoding JPEG 2000"


def measure(quick: bool) -> list[Row]:
    results = [_one_image(seed, 2 if quick else 5) for seed in (1001, 1002)]
    decoding, screening, reading, writing, findings, tiled_mb, packed_mb = np.mean(results, axis=0)
    return [
        Row(f"`standard` screening of 14 megapixels, {findings:g} findings", AGAINST, screening, decoding, floor=2),
        Row("reading 14 megapixels from tiles", AGAINST, reading, decoding, floor=10),
        Row("making those tiles and the overview", AGAINST, writing, decoding),
        Row("size of the tiles and the overview", "JPEG 2000", tiled_mb, packed_mb, floor=1 / 1.5, unit="MB"),
    ]


def _one_image(seed: int, rounds: int) -> list[float]:
    model, image = specimens.trained("standard"), specimens.stored(14, seed)
    pixels = image.frame().pixels[:, :]
    packed = specimens.cached(
        f"jpeg2000-{seed}", lambda: imagecodecs.jpeg2k_encode(pixels, reversible=True, bitspersample=12, numthreads=1)
    )
    if not np.array_equal(imagecodecs.jpeg2k_decode(packed), pixels):
        raise SystemExit("the JPEG 2000 copy is not lossless")
    [analysis] = model.analyse([(image.frame(), [])])
    whole = analysis.screening.assessed == ["mass", "calcification"] and analysis.screening.density_grade is not None
    if not whole or not all(one.reasons and one.similar_cases and one.predicted_margin for one in analysis.detected):
        raise SystemExit(f"a part of `standard` did not run: {analysis.screening}")
    seconds = processor_seconds(
        lambda: imagecodecs.jpeg2k_decode(packed, numthreads=1),
        lambda: model.analyse([(image.frame(), [])]),
        lambda: image.frame().pixels[:, :],
        lambda: tile_frame(pixels),
        rounds=rounds,
    )
    return [*seconds, len(analysis.detected), image.file.stat().st_size / 1e6, len(packed) / 1e6]
