"""PyRadiomics and Nyxus, which need an environment of their own. That environment runs this file alone."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

Lesion = tuple[np.ndarray, np.ndarray]
Extractor = Callable[[np.ndarray, np.ndarray], dict[str, float]]

LEVELS = 32
_INSTALLS = (
    ["numpy<2", "setuptools", "wheel", "versioneer", "nyxus==0.12.1"],
    # It builds only against the numpy above, and its next release does not build at all.
    ["--no-build-isolation", "pyradiomics==3.0.1"],
)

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
PEERS = {"PyRadiomics": PYRADIOMICS, "Nyxus": NYXUS}
NYXUS_DEPARTURES = re.compile("glszm_|entropy|information")
"""Where Nyxus 0.12 departs from both us and PyRadiomics. These are timed, but fail no run."""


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
    for name in peer_names("PyRadiomics").values():
        wanted.setdefault(name.split("_")[0], []).append(name.split("_")[1])
    extractor.disableAllFeatures()
    extractor.enableFeaturesByName(**wanted)

    def extract(pixels: np.ndarray, mask: np.ndarray) -> dict[str, float]:
        values = extractor.execute(SimpleITK.GetImageFromArray(pixels), SimpleITK.GetImageFromArray(mask.view("u1")))
        return {name.removeprefix("original_"): float(value) for name, value in values.items()}

    return extract


def nyxus() -> Extractor:
    from nyxus import Nyxus

    extractor = Nyxus(list(peer_names("Nyxus").values()), ibsi=True, n_feature_calc_threads=1)

    def extract(pixels: np.ndarray, mask: np.ndarray) -> dict[str, float]:
        table = extractor.featurize(pixels.astype(np.uint32), mask.astype(np.uint32))
        return dict(zip(table.columns, table.to_numpy()[0].tolist(), strict=True))

    return extract


def timed(extract: Extractor, lesions: list[Lesion]) -> tuple[float, list[dict[str, float]]]:
    """Processor seconds for each lesion, in the best of three rounds, and the values."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        values = [extract(*lesion) for lesion in lesions]
        seconds.append(time.process_time() - start)
    return min(seconds) / len(lesions), values


def timed_peer(peer: str, environment: Path, lesions: list[Lesion]) -> tuple[float, list[dict[str, float]]]:
    """The environment is made if it is not there, which takes a C compiler."""
    python = environment / "bin" / "python"
    if not (environment / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", environment], check=True)
        for packages in _INSTALLS:
            subprocess.run([python, "-I", "-m", "pip", "install", "--quiet", *packages], check=True)
        (environment / "installed").touch()
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "lesions.npz"), *(array for lesion in lesions for array in lesion))
        # -I keeps this folder off the path, where radiomics.py would hide PyRadiomics' own `radiomics`.
        threads = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        subprocess.run([python, "-I", __file__, peer, folder], check=True, env=threads)
        return json.loads(Path(folder, "result.json").read_text())


if __name__ == "__main__":
    name, exchange = sys.argv[1], Path(sys.argv[2])
    arrays = list(np.load(exchange / "lesions.npz").values())
    extractor = {"PyRadiomics": pyradiomics, "Nyxus": nyxus}[name]()
    result = timed(extractor, list(zip(arrays[::2], arrays[1::2], strict=True)))
    (exchange / "result.json").write_text(json.dumps(result))
