from pathlib import Path

import pytest

from mammospark.formats.images import read_image, read_mask
from mammospark.formats.manifest import read_manifest
from mammospark.formats.phantom_archive import write_phantom_archive
from mammospark.records import Box


def write(folder, modality="MG", **options):
    return read_manifest(write_phantom_archive(folder, patients=2, modality=modality, shape=(128, 100), **options))


@pytest.mark.parametrize(("modality", "spacing"), [("MG", 0.4), ("US", 0.3125)])
def test_an_archive_agrees_with_its_manifest(tmp_path, modality, spacing):
    manifest = write(tmp_path, modality)
    assert manifest.problems == []
    assert [row.pathology for row in manifest.rows] == ["benign"] * 2 + ["malignant"] * 2
    assert len({row.lesion_id for row in manifest.rows}) == 2
    for row in manifest.rows:
        header = read_image(Path(row.image).read_bytes()).header
        assert (header.modality, header.patient_id, header.laterality) == (modality, row.patient_id, "L")
        assert header.spacing.row_mm == pytest.approx(spacing)
        assert Box.around(read_mask(Path(row.mask).read_bytes())) == row.box


def test_the_same_seed_gives_the_same_bytes_and_another_seed_other_patients(tmp_path):
    first, again, other = write(tmp_path / "a"), write(tmp_path / "b"), write(tmp_path / "c", seed=1, masks=False)
    for one, two in zip(first.rows, again.rows, strict=True):
        assert Path(one.image).read_bytes() == Path(two.image).read_bytes()
    assert len({row.patient_id for row in first.rows + other.rows + write(tmp_path / "d", "US").rows}) == 6
    assert {row.box for row in first.rows}.isdisjoint(row.box for row in other.rows)
    assert {row.mask for row in other.rows} == {None}
