"""Times the IBSI features beside PyRadiomics and Nyxus on one core, and checks that the values agree.

    python benchmarks/radiomics.py DATA/bus-bra/manifest.csv [--pyradiomics PYTHON] [--nyxus PYTHON]

Each PYTHON belongs to an environment that has that peer, and runs this same file. Everyone is given the same decoded
arrays, cut to the lesion's box and one pixel round it, and uses 32 grey levels.
"""

from __future__ import annotations

import argparse
import csv
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import numpy as np

Lesion = tuple[np.ndarray, np.ndarray]
Extractor = Callable[[np.ndarray, np.ndarray], dict[str, float]]

LEVELS = 32
ROUNDS = 3
TOLERANCE = 1e-6

# A peer's names in the order of our FEATURES, with a dash where it lacks the feature or defines it otherwise.
_EMPHASES = (
    "{0}Emphasis {1}Emphasis LowGrayLevel{2}Emphasis HighGrayLevel{2}Emphasis {0}LowGrayLevelEmphasis "
    "{0}HighGrayLevelEmphasis {1}LowGrayLevelEmphasis {1}HighGrayLevelEmphasis GrayLevelNonUniformity {4} "
    "{3}NonUniformity {3}NonUniformityNormalized {5} GrayLevelVariance {6}Variance {6}Entropy"
)
_NORMALISED = "GrayLevelNonUniformityNormalized"
PYRADIOMICS = {
    "statistics": (
        "firstorder_{}",
        "Mean Variance Skewness - Median Minimum 10Percentile 90Percentile Maximum InterquartileRange Range "
        "MeanAbsoluteDeviation RobustMeanAbsoluteDeviation - - - Energy RootMeanSquared",
    ),
    "histogram": ("firstorder_{}", "- " * 17 + "Entropy Uniformity"),
    "glcm": (
        "glcm_{}",
        "MaximumProbability JointAverage SumSquares JointEntropy DifferenceAverage DifferenceVariance "
        "DifferenceEntropy SumAverage - SumEntropy JointEnergy Contrast - Id Idn Idm Idmn InverseVariance Correlation "
        "Autocorrelation ClusterTendency ClusterShade ClusterProminence Imc1 Imc2",
    ),
    "glrlm": (
        "glrlm_{}",
        _EMPHASES.format("ShortRun", "LongRun", "Run", "RunLength", _NORMALISED, "RunPercentage", "Run"),
    ),
    "glszm": (
        "glszm_{}",
        _EMPHASES.format("SmallArea", "LargeArea", "Zone", "SizeZone", _NORMALISED, "ZonePercentage", "Zone"),
    ),
    "ngtdm": ("ngtdm_{}", "Coarseness Contrast Busyness Complexity Strength"),
    "ngldm": (
        "gldm_{}",
        _EMPHASES.format("SmallDependence", "LargeDependence", "", "Dependence", "-", "-", "Dependence"),
    ),
    "morphology": (
        "shape2D_{}",
        "MeshSurface PixelSurface Perimeter PerimeterSurfaceRatio MaximumDiameter MajorAxisLength MinorAxisLength "
        + "- " * 12
        + "Sphericity - - Elongation",
    ),
}
NYXUS = {
    "statistics": (
        "{}",
        "MEAN VARIANCE_BIASED SKEWNESS EXCESS_KURTOSIS MEDIAN MIN P10 P90 MAX INTERQUARTILE_RANGE RANGE "
        "MEAN_ABSOLUTE_DEVIATION ROBUST_MEAN_ABSOLUTE_DEVIATION MEDIAN_ABSOLUTE_DEVIATION - QCOD ENERGY "
        "ROOT_MEAN_SQUARED",
    ),
    "glcm": (
        "GLCM_{}_AVE",
        "JMAX JAVE JVAR JE DIFAVE DIFVAR DIFENTRO SUMAVERAGE SUMVARIANCE SUMENTROPY ASM CONTRAST DIS ID IDN IDM IDMN "
        "IV CORRELATION ACOR CLUTEND CLUSHADE CLUPROM INFOMEAS1 INFOMEAS2",
    ),
    "glrlm": ("GLRLM_{}_AVE", "SRE LRE LGLRE HGLRE SRLGLE SRHGLE LRLGLE LRHGLE GLN GLNN RLN RLNN RP GLV RV RE"),
    "glszm": ("GLSZM_{}", "SAE LAE LGLZE HGLZE SALGLE SAHGLE LALGLE LAHGLE GLN GLNN SZN SZNN ZP GLV ZV ZE"),
    "ngtdm": ("NGTDM_{}", "COARSENESS CONTRAST BUSYNESS COMPLEXITY STRENGTH"),
    "ngldm": ("GLDM_{}", "SDE LDE LGLE HGLE SDLGLE SDHGLE LDLGLE LDHGLE GLN - DN DNN - GLV DV DE"),
}
PEERS = {"pyradiomics": PYRADIOMICS, "nyxus": NYXUS}
NYXUS_DEPARTURES = re.compile("glszm_|entropy|information")
"""Where Nyxus 0.12 departs from both us and PyRadiomics. These are timed and shown, but fail no run."""


def peer_names(peer: str) -> dict[tuple[str, int], str]:
    return {
        (family, place): pattern.format(name)
        for family, (pattern, names) in PEERS[peer].items()
        for place, name in enumerate(names.split())
        if name != "-"
    }


def pyradiomics() -> Extractor:
    import SimpleITK
    from radiomics import featureextractor, setVerbosity

    setVerbosity(40)
    SimpleITK.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    extractor = featureextractor.RadiomicsFeatureExtractor(binCount=LEVELS, additionalInfo=False)
    wanted: dict[str, list[str]] = {}
    for name in peer_names("pyradiomics").values():
        wanted.setdefault(name.split("_")[0], []).append(name.split("_")[1])
    extractor.disableAllFeatures()
    extractor.enableFeaturesByName(**wanted)

    def extract(pixels: np.ndarray, mask: np.ndarray) -> dict[str, float]:
        values = extractor.execute(SimpleITK.GetImageFromArray(pixels), SimpleITK.GetImageFromArray(mask.view("u1")))
        return {name.removeprefix("original_"): float(value) for name, value in values.items()}

    return extract


def nyxus() -> Extractor:
    from nyxus import Nyxus

    extractor = Nyxus(list(peer_names("nyxus").values()), ibsi=True, n_feature_calc_threads=1)

    def extract(pixels: np.ndarray, mask: np.ndarray) -> dict[str, float]:
        table = extractor.featurize(pixels.astype(np.uint32), mask.astype(np.uint32))
        return dict(zip(table.columns, table.to_numpy()[0].tolist(), strict=True))

    return extract


def ours(families: list[str]) -> Extractor:
    from mammospark.records import Box, Greyscale, Patch

    modules = {family: import_module(f"mammospark.imaging.features.{family}") for family in families}

    def extract(pixels: np.ndarray, mask: np.ndarray) -> dict[str, float]:
        patch = Patch(Greyscale((0, 255), (0, 1))(pixels), Box(0, 0, *mask.shape[::-1]))
        return {
            f"{family}_{key}": value
            for family, module in modules.items()
            for key, value in module.measure(patch, mask).items()
        }

    return extract


def whole_recipe() -> Extractor:
    from mammospark.analysis.measuring import measure
    from mammospark.analysis.recipe import load_recipe
    from mammospark.records import Box, Frame, Greyscale, Mark

    recipe = load_recipe("radiomics")

    def extract(pixels: np.ndarray, mask: np.ndarray) -> dict[str, float]:
        mark = Mark(Box(0, 0, *mask.shape[::-1]), mask)
        return measure(Frame(pixels, Greyscale((0, 255), (0, 1))), [mark], recipe)[0].features

    return extract


def timed(extract: Extractor, lesions: list[Lesion]) -> tuple[float, list[dict[str, float]]]:
    """Processor milliseconds for each lesion, in the best round after one call to warm up, and the values."""
    extract(*lesions[0])
    seconds = []
    for _ in range(ROUNDS):
        start = time.process_time()
        values = [extract(*lesion) for lesion in lesions]
        seconds.append(time.process_time() - start)
    return 1000 * min(seconds) / len(lesions), values


def read_lesions(manifest: Path, count: int | None) -> list[Lesion]:
    import cv2

    from mammospark.records import Box

    cv2.setNumThreads(1)
    with manifest.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))[:count]
    lesions = []
    for row in rows:
        pixels, mask = (cv2.imread(str(manifest.parent / row[key]), cv2.IMREAD_GRAYSCALE) for key in ("image", "mask"))
        window = Box.around(mask > 0).grown(1, 1).clipped(mask.shape).slices
        lesions.append((pixels[window].copy(), mask[window] > 0))
    return lesions


def run_peer(peer: str, python: str, lesions: list[Lesion]) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "lesions.npz"), *(array for lesion in lesions for array in lesion))
        # -I keeps this folder off the path, where this file would hide PyRadiomics' own `radiomics`.
        command = [python, "-I", __file__, "--as-peer", peer, folder]
        subprocess.run(command, check=True, env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"})
        return json.loads(Path(folder, "result.json").read_text())


def be_peer(peer: str, folder: Path) -> None:
    arrays = list(np.load(folder / "lesions.npz").values())
    extract = pyradiomics() if peer == "pyradiomics" else nyxus()
    milliseconds, values = timed(extract, list(zip(arrays[::2], arrays[1::2], strict=True)))
    (folder / "result.json").write_text(json.dumps({"version": version(peer), "ms": milliseconds, "values": values}))


def discretised(pixels: np.ndarray, mask: np.ndarray) -> Lesion:
    lowest, highest = int(pixels[mask].min()), int(pixels[mask].max())
    levels = LEVELS * (pixels.astype(int) - lowest) // max(highest - lowest, 1)
    return (levels.clip(0, LEVELS - 1) + 1).astype(np.uint8), mask


def compare(peer: str, python: str, lesions: list[Lesion]) -> bool:
    if peer == "nyxus":
        # In its IBSI mode Nyxus does not discretise, so both are handed grey levels.
        lesions = [discretised(*lesion) for lesion in lesions]
    theirs = run_peer(peer, python, lesions)
    milliseconds, values = timed(ours(list(PEERS[peer])), lesions)
    print(
        f"{peer} {theirs['version']}: {theirs['ms']:.2f} ms; mammospark, the same families: {milliseconds:.2f} ms; "
        f"{theirs['ms'] / milliseconds:.1f} times as fast"
    )
    names, differing = peer_names(peer), []
    for (family, place), name in names.items():
        column = f"{family}_{import_module(f'mammospark.imaging.features.{family}').FEATURES[place].name}"
        mine, other = np.array([row[column] for row in values]), np.array([row[name] for row in theirs["values"]])
        apart = ~np.isclose(other, mine, rtol=TOLERANCE, atol=1e-9)
        if apart.any():
            differing.append(column)
            gaps = np.abs(other - mine)[apart] / np.maximum(np.abs(mine), np.abs(other))[apart]
            print(f"  {column} differs from {name} in {apart.sum()} lesions, by up to {gaps.max():.1e} of its value")
    print(f"  {len(names) - len(differing)} of {len(names)} features agree to {TOLERANCE:g} in every lesion")
    return all(peer == "nyxus" and NYXUS_DEPARTURES.search(column) for column in differing)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("manifest", type=Path, help="of 8-bit images with masks")
    parser.add_argument("--lesions", type=int, help="use only the first so many")
    for peer in PEERS:
        parser.add_argument(f"--{peer}", metavar="PYTHON")
    parser.add_argument("--as-peer", choices=PEERS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.as_peer:
        be_peer(arguments.as_peer, arguments.manifest)
        return 0

    lesions = read_lesions(arguments.manifest, arguments.lesions)
    print(f"{len(lesions)} lesions of {np.mean([mask.sum() for _, mask in lesions]):,.0f} pixels on average")
    for title, extract in {"all nine families": ours([*PYRADIOMICS, "gldzm"]), "with filters": whole_recipe()}.items():
        milliseconds, values = timed(extract, lesions)
        print(f"mammospark, {title}, {len(values[0])} features: {milliseconds:.2f} ms a lesion")
    agreed = [compare(peer, python, lesions) for peer in PEERS if (python := getattr(arguments, peer))]
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
