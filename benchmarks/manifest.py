"""Time and memory of reading a manifest, beside Python's own CSV reader: python -m benchmarks.manifest ROWS"""

from __future__ import annotations

import csv
import random
import resource
import sys
import tempfile
import time
from pathlib import Path

from mammospark.formats.manifest import read_manifest

HEADER = (
    "image,patient_id,study_date,laterality,view,row_spacing_mm,column_spacing_mm,"
    "lesion_id,lesion_type,x,y,width,height,pathology,device,site"
)


def write(path: Path, rows: int) -> None:
    draw = random.Random(0).randrange
    with path.open("w") as file:
        print(HEADER, file=file)
        for row in range(rows):
            patient, side, view = row // 4, "LR"[row % 2], ("CC", "MLO")[row // 2 % 2]
            print(
                f"scans/{patient:07}/{side}{view}.dcm,P{patient:07},2024-{patient % 12 + 1:02}-{patient % 28 + 1:02},"
                f"{side},{view},0.07,0.07,{side}1,mass,{draw(3000)},{draw(4000)},{draw(20, 400)},{draw(20, 400)},"
                f"{('benign', 'malignant')[patient % 2]},Unit {patient % 7},North",
                file=file,
            )


def main(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "marks.csv"), rows)
        start = time.process_time()
        with path.open() as file:
            assert sum(1 for _ in csv.DictReader(file)) == rows
        plain = time.process_time() - start
        assert len(read_manifest(path).rows) == rows
        ours = time.process_time() - start - plain
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{rows} rows: {ours:.1f} s, {ours / plain:.1f} times csv.DictReader; {peak:.0f} MiB at the peak")


if __name__ == "__main__":
    main(int(sys.argv[1]))
