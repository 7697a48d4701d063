"""200 mammograms of 14 megapixels through `ingest` and `extract` with a 2 GB JVM. It needs 8 GB of disk.

python -m benchmarks.large WORK_FOLDER
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy import mammospark
from mammospark.formats.phantom_archive import phantom_dataset
from mammospark.imaging import phantoms
from mammospark.records import Box

if __name__ == "__main__":
    folder, rows = Path(sys.argv[1]), []
    folder.mkdir(parents=True)
    for seed in range(20):
        phantom = phantoms.mammogram(seed, malignant=bool(seed % 2), shape=(4096, 3328), spacing_mm=0.07)
        for copy in range(10):
            # One grey level apart, so that none is stored as a copy of another.
            pixels = np.minimum(phantom.pixels + copy, 4095)
            dataset = phantom_dataset(
                replace(phantom, pixels=pixels), "MG", patient_id=f"{seed}-{copy}", laterality="L", view="CC"
            )
            dataset.save_as(folder / f"{seed}-{copy}.dcm", enforce_file_format=True)
            rows.append({"image": f"{seed}-{copy}.dcm", **vars(Box.around(phantom.mask))})
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    os.environ["SPARK_DRIVER_MEMORY"] = "2g"
    mammospark("ingest", folder / "manifest.csv", "--lake", folder / "lake")
    mammospark("extract", "--lake", folder / "lake")
    mammospark("status", "--lake", folder / "lake")
