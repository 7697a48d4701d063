import os
import shutil
import zipfile

import highdicom as hd
import numpy as np
import pandas as pd
import pydicom

from mammospark.formats.images import read_mask


def test_findings_reach_dicom_once_and_the_images_left_out_are_counted(trained, ultrasound, tmp_path):
    lake, out, own = trained.copy(tmp_path), tmp_path / "dicom", tmp_path / "own"
    rows = pd.read_csv(ultrasound)[:5]
    own.mkdir()
    # Copies show the pixels that the lake has already scored, so these need no scoring of their own.
    sources = [shutil.copy(ultrasound.parent / image, own) for image in rows["image"][:4]]
    shutil.copy(sources[0], own / "copy")
    with zipfile.ZipFile(own / "more.zip", "w") as archive:
        archive.write(ultrasound.parent / rows["image"][4], "image")
    shutil.copy(ultrasound.parent / rows["mask"][0], own / "never scored.png")
    lake.run("ingest", own)
    os.remove(sources[2])  # noqa: PTH107
    os.utime(sources[3], (0, 0))

    printed = lake.run("export", "dicom", "--out", out, "--where", f"source LIKE '{own}/%'")
    assert "3 structured reports and 3 segmentations, with 3 findings" in printed
    for reason in ("the source file is gone", "the source file has changed", "the model has not analysed"):
        assert f"Left out 1 image: {reason}" in printed
    files = sorted(path for path in out.rglob("*") if path.is_file())
    assert len(files) == 6
    assert not any("phantom" in str(path.relative_to(out)) for path in files)

    scores = lake.export("findings").set_index("source")["p_malignant"]
    by_uid = {
        pydicom.dcmread(ultrasound.parent / row.image).SOPInstanceUID: row for row in rows.iloc[[0, 1, 4]].itertuples()
    }
    for outlines, report in zip(map(hd.seg.segread, files[::2]), map(hd.sr.srread, files[1::2]), strict=True):
        row = by_uid.pop(outlines.get_source_image_uids()[0][2])
        mask = read_mask((ultrasound.parent / row.mask).read_bytes())
        np.testing.assert_array_equal(outlines.pixel_array, mask)
        (group,) = report.content.get_planar_roi_measurement_groups()
        assert tuple(group.roi.value.min(axis=0)) == (row.x + 0.5, row.y + 0.5)
        assert abs(group.get_measurements()[0].value - 100 * scores[str(ultrasound.parent / row.image)]) < 0.01
        assert report.PatientID == row.patient_id

    uids = [pydicom.dcmread(path).SOPInstanceUID for path in files]
    lake.run("export", "dicom", "--out", out, "--where", f"source LIKE '{own}/%'")
    assert [pydicom.dcmread(path).SOPInstanceUID for path in sorted(out.rglob("*.dcm"))] == uids
