"""The IBSI features against PyRadiomics and Nyxus, whose values must agree.

Everyone is given the same decoded arrays, cut to the lesion's box and one pixel round it, and uses 32 grey levels.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import numpy as np

from benchmarks.speed import specimens
from benchmarks.speed.peers import LEVELS, NYXUS_DEPARTURES, PEERS, Extractor, Lesion, peer_names, timed, timed_peer
from benchmarks.speed.rows import Row
from mammospark.formats.images import read_image, read_mask
from mammospark.formats.manifest import read_manifest
from mammospark.records import Box, Greyscale, Patch

FLOORS = {"PyRadiomics": 10, "Nyxus": 3}
TOLERANCE = 1e-6


def measure(quick: bool) -> list[Row]:
    return [_compared(peer, title, lesions) for title, lesions in _groups(quick) for peer in PEERS]


def _groups(quick: bool) -> Iterator[tuple[str, list[Lesion]]]:
    if (data := os.environ.get("MAMMOSPARK_DATA")) and (manifest := Path(data, "bus-bra", "manifest.csv")).exists():
        files = [(Path(row.image), Path(row.mask)) for row in read_manifest(manifest).rows[:: 30 if quick else 8]]
        arrays = [(next(read_image(image.read_bytes()).frames), read_mask(mask.read_bytes())) for image, mask in files]
        yield f"{len(arrays)} BUS-BRA lesions", [_tight(np.atleast_3d(pixels)[..., 0], mask) for pixels, mask in arrays]
    for mm, count in {5: 12, 20: 4, 100: 1}.items():
        if mm == 20 or not quick:
            lesions = (specimens.lesion(mm, seed) for seed in range(count))
            yield (
                f"a {mm} mm mass",
                [(f.pixels[m.box.grown(1, 1).slices].copy(), np.pad(m.mask, 1)) for f, m in lesions],
            )


def _tight(pixels: np.ndarray, mask: np.ndarray) -> Lesion:
    window = Box.around(mask).grown(1, 1).clipped(mask.shape).slices
    return pixels[window].copy(), mask[window].copy()


def ours(families: list[str]) -> Extractor:
    modules = {family: import_module(f"mammospark.imaging.features.{family}") for family in families}

    def extract(pixels: np.ndarray, mask: np.ndarray) -> dict[str, float]:
        white = 255 if pixels.dtype == np.uint8 else 4095
        patch = Patch(Greyscale((0, white), (0, 1))(pixels), Box(0, 0, *mask.shape[::-1]), span=white)
        measured = ((family, module.measure(patch, mask)) for family, module in modules.items())
        return {f"{family}_{key}": value for family, values in measured for key, value in values.items()}

    return extract


def _discretised(pixels: np.ndarray, mask: np.ndarray) -> Lesion:
    lowest, highest = int(pixels[mask].min()), int(pixels[mask].max())
    levels = LEVELS * (pixels.astype(int) - lowest) // max(highest - lowest, 1)
    return (levels.clip(0, LEVELS - 1) + 1).astype(np.uint8), mask


def _compared(peer: str, title: str, lesions: list[Lesion]) -> Row:
    if peer == "Nyxus":
        # In its IBSI mode Nyxus does not discretise, so both are handed grey levels.
        lesions = [_discretised(*lesion) for lesion in lesions]
    their_seconds, theirs = timed_peer(peer, specimens.CACHE / "peers", lesions)
    seconds, values = timed(ours(list(PEERS[peer])), lesions)
    names, differing = peer_names(peer), []
    for (family, place), name in names.items():
        column = f"{family}_{import_module(f'mammospark.imaging.features.{family}').FEATURES[place].name}"
        if not np.allclose([row[name] for row in theirs], [row[column] for row in values], TOLERANCE, atol=1e-9):
            differing.append(column)
    if unexplained := [column for column in differing if peer != "Nyxus" or not NYXUS_DEPARTURES.search(column)]:
        raise SystemExit(f"{peer} gives other values on {title}: {', '.join(unexplained)}")
    against = f"{peer}: {len(names) - len(differing)} of {len(names)} features agree"
    return Row(f"IBSI features of {title}", against, seconds, their_seconds, floor=FLOORS[peer])
