"""Archives as hospitals hold them: zipped, remote, from several sites, and with files that fight back."""

import hmac
import os
import struct
import zipfile
from dataclasses import replace

import imagecodecs
import numpy as np
import pyarrow.parquet as pq
import pydicom
from PIL import Image

from mammospark.formats import isolation, tiles, tiling
from mammospark.formats.phantom_archive import phantom_dataset
from mammospark.imaging import phantoms
from mammospark.lake.store import Store
from mammospark.stages import listing
from tests.plugins import treacherous

PHANTOM = phantoms.ultrasound(0, malignant=True)


def dicom(path, seed, patient="P1", **attributes):
    pixels = np.random.default_rng(seed).integers(40, 255, (60, 80), np.uint8)
    dataset = phantom_dataset(replace(PHANTOM, pixels=pixels), "US", patient_id=patient)
    dataset.SOPInstanceUID = f"2.25.{seed + 1}"
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def query(lake, sql):
    return [tuple(row.values()) for row in Store(lake.folder).query(sql)]


def everything_in(lake):
    """Every value of every file in the lake's folder, listed by a table or not, and the logs."""
    files = [file for file in lake.folder.rglob("*") if file.is_file()]
    return "".join(
        str(pq.ParquetFile(file).read().to_pylist()) if file.suffix == ".parquet" else file.read_text()
        for file in files
    )


def test_files_that_crash_hang_or_lie_end_in_the_rejects_and_the_job_finishes(lake, tmp_path, monkeypatch):
    monkeypatch.setattr(tiling, "tile_source", treacherous.decoder)
    monkeypatch.setattr(isolation, "PATIENCE_SECONDS", 2)
    monkeypatch.setattr(listing, "MOST_LISTED", 1)
    scans = tmp_path / "scans"
    for seed, name in enumerate(["a/b/c/good", "a/crash", "a/d/good", "hang", "greedy"]):
        dicom(scans / name, seed)
    (scans / "cut").write_bytes((scans / "hang").read_bytes()[:-900])
    (scans / "huge.bmp").write_bytes(
        b"BM" + struct.pack("<IIIIiiHH", 54, 0, 54, 40, 100_000, 100_000, 1, 8) + bytes(99)
    )
    Image.fromarray(np.zeros((96, 83), "u2")).save(scans / "lzw.tif", compression="tiff_lzw")
    with (scans / "lzw.tif").open("r+b") as file:  # this one crashes some releases of the real decoder
        file.seek(9)
        file.write(b"G")
    os.mkfifo(scans / "pipe")
    for number in range(12):
        dicom(scans / f"ct-{number}", 9, Modality="CT", SOPClassUID=pydicom.uid.CTImageStorage)

    printed = lake.run("ingest", scans)
    assert "Read 2 new files" in printed
    assert "Skipped 12 files" in printed
    reasons = {
        source.rpartition("/")[2]: reason for source, reason in query(lake, "SELECT source, reason FROM {rejects}")
    }
    expected = {"crash": "SIGSEGV", "hang": "no answer", "greedy": "killed", "cut": "truncated", "huge.bmp": "limit"}
    assert len(reasons) == 18
    assert all(cause in reasons[name] for name, cause in expected.items()), reasons
    assert query(lake, "SELECT patient, laterality, count(*) FROM {unread} GROUP BY 1, 2") == [("P1", "L", 4)]

    monkeypatch.undo()
    assert "Read 2 new files" in lake.run("ingest", scans)  # a stall or a shortage may pass, and a crash does not
    assert query(lake, "SELECT source FROM {unread}") == [(str(scans / "a/crash"),)]  # "cut" came again, as "hang"


def test_a_zip_is_read_member_by_member_and_again_only_where_it_changed(lake, tmp_path):
    files = [dicom(tmp_path / f"{seed}.dcm", seed) for seed in range(3)]
    (tmp_path / "scans").mkdir()
    packed = tmp_path / "scans" / "Night 1.ZIP"
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(files[0], "study/IM0")
        archive.write(files[1], "study/IM1")
        archive.writestr("__MACOSX/study/._IM0", "clutter")
    (tmp_path / "scans" / "cut.zip").write_bytes(packed.read_bytes()[:-30])
    assert "Read 2 new files" in lake.run("ingest", tmp_path / "scans", (tmp_path / "scans").as_uri())
    [(source, reason)] = query(lake, "SELECT source, reason FROM {rejects}")
    assert source.endswith("cut.zip")
    assert "zip archive is truncated" in reason

    with zipfile.ZipFile(packed, "a") as archive:
        archive.write(files[2], "study/IM2")
    (tmp_path / "marks.csv").write_text("image,x,y,width,height\nscans/Night 1.ZIP/study/IM1,5,5,20,20\n")
    assert "Read 2 new files" in lake.run("ingest", tmp_path / "scans", tmp_path / "marks.csv", files[1])
    assert query(lake, "SELECT source FROM {marked} ORDER BY 1") == [(str(files[1]),), (f"{packed}/study/IM1",)]
    assert len(lake.table("tiles")) == 3

    before, status = lake.sizes(), packed.stat()
    packed.write_bytes(bytes(status.st_size))
    os.utime(packed, ns=(status.st_atime_ns, status.st_mtime_ns))
    lake.run("ingest", tmp_path / "scans")
    assert lake.sizes() == before


def test_patients_neither_merge_nor_split(lake, tmp_path):
    north, south = tmp_path / "north", tmp_path / "south"
    dicom(north / "stated", 0, "7", IssuerOfPatientID="PACS")
    dicom(north / "unstated", 1, "7")
    dicom(north / "ours", 2, "8", IssuerOfPatientID="PACS")
    dicom(north / "theirs", 3, "8", IssuerOfPatientID="CLINIC")
    dicom(north / "blank", 4, "")
    dicom(north / "placeholder", 5, "ANONYMOUS")
    dicom(south / "namesake", 6, "7", IssuerOfPatientID="PACS")
    dicom(south / "misfiled", 2, "9")
    lake.run("ingest", north, "--site", "north")
    printed = lake.run("ingest", south, "--site", "south")
    assert "the same pixels belong to several patients" in printed
    patient = {source.rpartition("/")[2]: who for source, who in query(lake, "SELECT source, patient FROM {images}")}
    assert patient["stated"] == patient["unstated"]
    assert len({patient[name] for name in ("stated", "ours", "theirs", "namesake", "misfiled")} - {None}) == 5
    assert patient["blank"] is patient["placeholder"] is None
    assert "5 patients" in lake.run("status")
    assert "--issuer 'north/PACS' or --issuer 'south/PACS'" in lake.run("forget", "7", status=2)


def test_forgetting_takes_all_her_files_and_none_of_a_namesakes(lake, tmp_path):
    for seed, site in enumerate("ABC"):
        dicom(tmp_path / site / ("Doe" if site == "A" else "Roe") / "IM1", seed, "7")
    hers = tmp_path / "A" / "Doe"
    dicom(hers / "CT", 3, "7", Modality="CT", SOPClassUID=pydicom.uid.CTImageStorage)
    with zipfile.ZipFile(hers / "earlier.zip", "w") as archive:
        archive.write(dicom(tmp_path / "earlier", 4, "7"), "IM1")
    (hers / "mask.png").write_bytes(imagecodecs.png_encode(np.pad(np.ones((10, 20), np.uint8), ((5, 45), (5, 55)))))
    (tmp_path / "marks.csv").write_text("image,mask\nA/Doe/IM1,A/Doe/mask.png\n")
    (tmp_path / "registry.csv").write_text("patient_id,issuer,diagnosis_date\n7,A,2024-02-01\n7,B,2024-03-01\n")
    lake.run("ingest", tmp_path / "A", "--site", "A")
    lake.run("ingest", tmp_path / "B", "--site", "B")
    lake.run("ingest", tmp_path / "C", tmp_path / "marks.csv", tmp_path / "registry.csv")
    assert len(query(lake, "SELECT source FROM {images}")) == 4  # the mask is none

    lake.run("forget", "7", "--issuer", "A")
    dicom(tmp_path / "C" / "Roe" / "IM2", 5, "7")
    lake.run("ingest", tmp_path / "A", tmp_path / "C", tmp_path / "marks.csv", tmp_path / "registry.csv")
    assert "Doe" not in everything_in(lake)
    assert query(lake, "SELECT patient FROM {images} ORDER BY source") == [("7^^^B",), ("7",), ("7",)]
    assert query(lake, "SELECT patient FROM {matched_outcomes}") == [("7^^^B",)]
    assert len(lake.table("tiles")) == 3

    dicom(tmp_path / "C" / "Roe" / "IM2", 6, "8")
    printed = lake.run("ingest", tmp_path / "C", "--modality", "MG", "--spacing-mm", 0.07)
    assert "Another patient's image has taken the place" in printed


def test_a_readers_opinion_never_overwrites_or_passes_for_pathology(lake, tmp_path):
    dicom(tmp_path / "a.dcm", 0)
    (tmp_path / "mask.png").write_bytes(imagecodecs.png_encode(np.pad(np.ones((10, 20), np.uint8), ((5, 45), (5, 55)))))
    (tmp_path / "biopsy.csv").write_text("image,mask,pathology,label_source\na.dcm,mask.png,malignant,biopsy\n")
    lake.run("ingest", tmp_path / "biopsy.csv")
    [(image_id,)] = query(lake, "SELECT image_id FROM {images}")
    rows = ["5,5,20,10,benign,", "40,30,9,9,malignant,", "60,30,9,9,,rejected"]
    lines = ["image,label_source,x,y,width,height,pathology,opinion", *(f"image://{image_id},reader,{r}" for r in rows)]
    (tmp_path / "read.csv").write_text("\n".join(lines))
    lake.run("ingest", tmp_path / "read.csv")
    assert query(lake, "SELECT x, pathology, label_source, opinion, by_reader FROM {marks} ORDER BY x") == [
        (5, "malignant", "biopsy", "benign", False),
        (40, None, None, "malignant", True),
    ]
    assert len(query(lake, "SELECT * FROM {labels}")) == 4
    # All are taken back, in a second download.
    (tmp_path / "read (1).csv").write_text(f"image,label_source\nimage://{image_id},reader\n")
    lake.run("ingest", tmp_path / "read (1).csv")
    assert query(lake, "SELECT x, opinion FROM {marks}") == [(5, None)]
    assert query(lake, "SELECT manifest FROM {images}") == [(str(tmp_path / "biopsy.csv"),)]


def test_a_keyed_lake_holds_no_identifier_and_refuses_another_key(lake, tmp_path):
    private = {"PatientName": "Surname^Given", "PatientBirthDate": "19611103", "ImageComments": "free-text"}
    study = pydicom.dcmread(dicom(tmp_path / "scans" / "a.dcm", 0, "MRN-4711", **private)).StudyInstanceUID
    dicom(tmp_path / "scans" / "b.dcm", 1, "")
    (tmp_path / "marks.csv").write_text("image,patient_id,study_id\nscans/b.dcm,MRN-4711,ACC-0815\n")
    for name in ("key", "other"):
        (tmp_path / name).write_text(f"{name} of sixteen bytes\n")
    lake.run("ingest", tmp_path / "scans", tmp_path / "marks.csv", "--key-file", tmp_path / "key")
    hashed = hmac.new(b"key of sixteen bytes", b"MRN-4711", "sha256").hexdigest()[:32]
    assert query(lake, "SELECT patient_id FROM {images}") == [(hashed,)] * 2
    stored = everything_in(lake)
    assert not [
        text
        for text in ("MRN-4711", "ACC-0815", study, "Surname", "date(1961", "free-text", "sixteen")
        if text in stored
    ]
    assert "another key" in lake.run("ingest", tmp_path / "scans", "--key-file", tmp_path / "other", status=2)
    assert "--key-file" in lake.run("ingest", tmp_path / "scans", status=2)


def test_tidy_merges_nightly_batches_and_changes_no_row(lake, tmp_path):
    for night in range(3):
        dicom(tmp_path / "scans" / f"{night}.dcm", night)
        lake.run("ingest", tmp_path / "scans")
    stray = Store(lake.folder).new_folder("tiles") / "of-a-killed-job.parquet"
    stray.write_bytes(b"unfinished")
    before = {table: lake.table(table).sort_values("image_id", ignore_index=True) for table in ("files", "tiles")}

    running = Store(lake.folder)
    for command in (["tidy"], ["forget", "P1"]):
        assert "another job is using" in lake.run(*command, status=1)
    assert stray.exists()
    running.close()

    lake.run("tidy")
    for table, rows in before.items():
        assert lake.table(table).sort_values("image_id", ignore_index=True).astype(str).equals(rows.astype(str))
        assert len(list((lake.folder / table).glob("[!_]*/*"))) == 1
    for image_id, file, group in query(lake, "SELECT image_id, file, row_group FROM {frames}"):
        assert tiles.read_row(lake.folder / "tiles" / file, group)["image_id"].to_pylist() == [image_id]
    assert "Read 0 new files" in lake.run("ingest", tmp_path / "scans")


def test_a_forgotten_patient_leaves_no_trace_and_does_not_come_back(trained, ultrasound, tmp_path):
    lake, her = trained.copy(tmp_path), "phantom-us-0-0003"
    traces = {
        text for row in query(lake, f"SELECT image_id FROM {{images}} WHERE patient_id = '{her}'") for text in row
    }
    assert len(traces) == 2
    assert all(trace in everything_in(lake) for trace in (her, *traces))
    others = lake.export("findings").query("patient_id != @her").reset_index(drop=True)

    printed = lake.run("forget", her)
    assert "echo version 1" in printed
    dicom(tmp_path / "later" / "new.dcm", 0, her)
    printed = lake.run("ingest", ultrasound, ultrasound.parent, tmp_path / "later")
    assert "forgotten" in printed
    assert "in vain" not in printed
    stored = everything_in(lake)
    assert not [trace for trace in (her, "new.dcm", *traces) if trace in stored]
    assert len(lake.table("tiles")) == 54
    assert lake.export("findings").astype(str).equals(others.astype(str))
    assert "Measured 54 new marks" in lake.run("extract", "--recipe", "cascade")  # the others' pixels are all there
    assert "echo version 1" in lake.run("forget", her)
    assert "no patient nobody" in lake.run("forget", "nobody", status=2)
