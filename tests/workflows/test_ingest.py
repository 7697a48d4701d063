import os
import re
import shutil
import sys

import imagecodecs
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from PIL import Image

from mammospark.formats.tiles import TiledPixels
from mammospark.lake.store import Store
from mammospark.records import InputError
from mammospark.workflows import job


def picture(seed, shape=(60, 80), dtype=np.uint8):
    return np.random.default_rng(seed).integers(40, np.iinfo(dtype).max, shape).astype(dtype)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".png":
        path.write_bytes(imagecodecs.png_encode(pixels))
    else:
        Image.fromarray(pixels).save(path)
    return path


def stored_pixels(lake, image_id, shape):
    [place] = lake.table("frames").query("image_id == @image_id").nlargest(1, "revision").itertuples()
    return TiledPixels(lake.folder / "tiles" / place.file, place.row_group, shape[:2])[:, :]


def test_a_folder_gives_back_each_picture_exactly_and_rejects_the_rest(new_lake, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "BATCH_PER_CORE", 1)
    lake, folder = new_lake("a lake [1] ü%20"), tmp_path / "scans"
    pictures = {
        "grey.png": picture(0),
        "deep.png": picture(1, (1100, 300), np.uint16),
        "colour.png": picture(2, (30, 40, 3)),
        "inner/alpha.png": picture(3, (30, 40, 4)),
        "film.pgm": picture(4),
        "page.tif": picture(5, dtype=np.uint16),
        "copy of grey.tif": picture(0),
    }
    for name, pixels in pictures.items():
        save(folder / name, pixels)
    (folder / "empty.dcm").touch()
    (folder / "cut.png").write_bytes((folder / "grey.png").read_bytes()[:2000])
    (folder / ".DS_Store").write_bytes(b"clutter")
    (folder / "inner" / "circle").symlink_to(folder)

    assert "Rejected 2 files" in lake.run("ingest", folder)
    images = lake.export("images").set_index("source")
    assert len(images) == 7
    for name, pixels in pictures.items():
        stored = stored_pixels(lake, images.loc[str(folder / name), "image_id"], pixels.shape)
        assert stored.dtype == pixels.dtype
        assert np.array_equal(stored, pixels)
    assert len(lake.table("tiles")) == 6
    assert all(
        pq.read_metadata(f).num_row_groups == pq.read_metadata(f).num_rows for f in Store(lake.folder).files("tiles")
    )
    reasons = lake.export("rejects").set_index("source")["reason"]
    assert "empty" in reasons[str(folder / "empty.dcm")]
    assert "truncated" in reasons[str(folder / "cut.png")]

    # Same size and date, other content: a second run that opened the file would reject it.
    before, status = lake.sizes(), (folder / "film.pgm").stat()
    (folder / "film.pgm").write_bytes(bytes(status.st_size))
    os.utime(folder / "film.pgm", ns=(status.st_atime_ns, status.st_mtime_ns))
    lake.run("ingest", folder)
    assert lake.sizes() == before

    with lake.without_pixels():
        assert "Read 0 new files" in lake.run("ingest", folder, "--modality", "MG", "--spacing-mm", "0.1")
    os.utime(save(folder / "cut.png", picture(6)), (0, 0))
    lake.run("ingest", folder)
    assert set(map(tuple, lake.export("images")[["modality", "row_spacing_mm"]].to_numpy())) == {("MG", 0.1)}
    assert "rejects  1 in ingest" in lake.run("status")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_an_odd_name_or_a_broken_link_stops_nothing(lake, tmp_path):
    save(tmp_path / "scans" / "good.png", picture(0))
    save(tmp_path / "scans" / os.fsdecode(b"latin\xe9.png"), picture(1))
    (tmp_path / "scans" / "link.png").symlink_to("nowhere")
    lake.run("ingest", tmp_path / "scans")
    odd, broken = lake.table("files").sort_values("source")["reason"].dropna()
    assert "rename it" in odd
    assert "No such file" in broken


def test_faulty_rows_are_rejected_with_their_cause_until_they_are_corrected(lake, tmp_path):
    pixels = picture(0, (100, 200))
    pixels[:, 150:] = 0
    save(tmp_path / "a.png", pixels)
    save(tmp_path / "b.png", picture(1))
    save(tmp_path / "small.png", np.full((50, 100), 255, np.uint8))
    header = "image,modality,x,y,width,height,mask,pathology\n"
    good = "a.png,MG,-4,10,24,20,,benign\n"
    faults = {
        "a.png,MG,20,120,30,30,,": "row 3: the box (x 20, y 120, width 30, height 30) lies mostly outside",
        "a.png,MG,165,30,20,20,,": "row 4: the mark lies on empty background",
        "a.png,MG,,,,,small.png,": "row 5: the mask is 100 x 50 pixels and its image 200 x 100",
        "a.png,MG,,,,,nowhere.png,": "row 6: there is no mask file",
        "typo.png,MG,,,,,,": "row 7: there is no such file",
        "b.png,MG,1,1,9,9,,perhaps": "row 8: ",
    }
    manifest = tmp_path / "marks.csv"
    manifest.write_text(header + good + "\n".join(faults))
    lake.run("ingest", manifest)
    reasons = sorted(lake.export("rejects")["reason"])
    assert len(reasons) == len(faults)
    for reason, expected in zip(reasons, faults.values(), strict=True):
        assert reason.startswith(f"{manifest}, {expected}")
    assert lake.table("marks").dropna(subset="mark_id")[["x", "y", "width", "height"]].to_numpy().tolist() == [
        [0, 10, 20, 20]
    ]
    before = lake.sizes()
    with lake.without_pixels():
        lake.run("ingest", manifest)
    assert lake.sizes() == before

    manifest.write_text(header + good + "b.png,MG,1,1,9,9,,malignant\n")
    lake.run("ingest", manifest)
    printed = lake.run("status")
    assert "1 benign, 1 malignant" in printed
    assert "rejects  none" in printed


def test_labels_change_without_pixels_or_sources_and_conflicts_are_reported(lake, tmp_path):
    mask = np.zeros((60, 80), np.uint8)
    mask[10:20, 10:30] = 1
    save(tmp_path / "files" / "a.png", picture(0))
    save(tmp_path / "files" / "mask.png", mask)

    def ingest(name, pathology):
        (tmp_path / name).write_text(f"image,mask,modality,pathology\nfiles/a.png,files/mask.png,US,{pathology}\n")
        return lake.run("ingest", tmp_path / name), lake.run("status")

    assert "1 unlabelled" in ingest("first.csv", "")[1]
    shutil.rmtree(tmp_path / "files")
    with lake.without_pixels():
        assert "1 benign" in ingest("first.csv", "benign")[1]
        printed, status = ingest("second.csv", "malignant")
        assert "Conflict" in printed
        assert "1 malignant" in status
        assert "1 malignant" in ingest("third.csv", "")[1]


def test_a_list_of_biopsies_labels_marks_by_their_lesion_and_doubts_are_reported(lake, tmp_path):
    for seed, name in enumerate("abc"):
        save(tmp_path / "scans" / f"{name}.png", picture(seed))

    def ingest(name, header, *rows):
        (tmp_path / "scans" / name).write_text("\n".join([f"image,lesion_id,{header}", *rows]))
        return lake.run("ingest", tmp_path / "scans" / name, "--modality", "US")

    ingest("marks.csv", "x,y,width,height", "a.png,1,5,5,20,20", "a.png,2,40,5,20,20", "b.png,,5,5,20,20")
    printed = ingest("biopsies.csv", "pathology", "a.png,2,malignant", "b.png,,benign")
    assert re.search(r"b\.png, a row with no box gives a pathology that labels no mark", printed)
    assert Store(lake.folder).query("SELECT x FROM {marks} WHERE pathology IS NOT NULL") == [{"x": 40}]
    assert "mark one lesion_id differently" in ingest("again.csv", "x,y,width,height", "a.png,1,6,5,20,20")
    assert "one manifest says normal" in ingest("normals.csv", "pathology", "a.png,,normal")
    save(tmp_path / "scans" / "b.png", picture(9))
    printed = lake.run("ingest", tmp_path / "scans")
    assert re.search(r"b\.png, have changed", printed)
    assert "Rejected" not in printed


def test_rejects_fail_the_job_only_when_they_point_to_a_mistake(lake, tmp_path):
    (tmp_path / "scans").mkdir()
    (tmp_path / "scans" / "notes.txt").write_text("no picture")
    assert "no image" in lake.run("ingest", tmp_path / "scans", status=1)
    for seed in (0, 1):
        save(tmp_path / "scans" / f"{seed}.png", picture(seed))
        for number in range(9 + seed):
            (tmp_path / "scans" / f"{seed}-{number}.dcm").write_text("no picture")
        lake.run("ingest", tmp_path / "scans", status=seed)
    assert len(lake.table("tiles")) == 2


@pytest.mark.parametrize("fatal", ["tiles", "files"])
def test_an_ingest_that_dies_between_commits_resumes_without_duplicates(lake, tmp_path, monkeypatch, fatal):
    for seed in range(3):
        save(tmp_path / "scans" / f"{seed}.png", picture(seed))
    commit = Store.commit

    def dying(store, table, *files):
        if table == fatal:
            raise KeyboardInterrupt
        commit(store, table, *files)

    with monkeypatch.context() as patch:
        patch.setattr(Store, "commit", dying)
        lake.run("ingest", tmp_path / "scans", status=1)
    lake.run("ingest", tmp_path / "scans")
    files = lake.table("files").sort_values("source")
    assert sorted(lake.table("tiles")["image_id"]) == sorted(files["image_id"])
    committed = {str(file) for file in Store(lake.folder).files("tiles")}
    assert {
        str(lake.folder / "tiles" / row["file"]) for row in Store(lake.folder).query("SELECT file FROM {frames}")
    } == committed
    for seed, image_id in enumerate(files["image_id"]):
        assert np.array_equal(stored_pixels(lake, image_id, (60, 80)), picture(seed))


def test_a_second_writer_is_refused_and_adds_nothing(lake):
    first, second = Store(lake.folder, create=True), Store(lake.folder)
    for _ in range(2):
        first.add_rows("files", [{"source": "a"}])
    with pytest.raises(InputError, match="another job"):
        second.add_rows("files", [{"source": "b"}])
    assert set(lake.table("files")["source"]) == {"a"}


def test_exported_text_is_no_formula_in_a_spreadsheet(lake, tmp_path):
    save(tmp_path / "a.png", picture(0))
    (tmp_path / "marks.csv").write_text('image,patient_id\na.png,"=SUM(1,2)"\n')
    lake.run("ingest", tmp_path / "marks.csv")
    lake.run("export", "images", "--out", tmp_path / "images.csv")
    assert pd.read_csv(tmp_path / "images.csv")["patient_id"].tolist() == ["'=SUM(1,2)"]
