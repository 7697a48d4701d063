import numpy as np
import pandas as pd
import pydicom
import pytest
from PIL import Image

from mammospark.analysis.measuring import measure
from mammospark.analysis.recipe import load_recipe, parse_recipe
from mammospark.formats.images import read_image
from mammospark.imaging import phantoms
from mammospark.records import Box, Frame, Greyscale, Mark

OWN = 'outline = "own_methods:whole_box"\nfeatures = [{}]'


def test_features_through_spark_equal_those_of_a_plain_process_and_are_measured_once(screened, mammograms, tmp_path):
    lake = screened.copy(tmp_path)
    lake.run("extract")
    features = lake.export("features").set_index("source")
    assert len(features) == 40
    for row in pd.read_csv(mammograms).head(3).itertuples():
        image = read_image((mammograms.parent / row.image).read_bytes())
        frame = Frame(next(image.frames), image.header.greyscale, "MG", image.header.spacing)
        [finding] = measure(frame, [Mark(Box(row.x, row.y, row.width, row.height))], load_recipe("standard"))
        stored = features.loc[str(mammograms.parent / row.image), list(finding.features)].to_numpy(float)
        np.testing.assert_allclose(stored, list(finding.features.values()), rtol=1e-6)
    before = lake.sizes()
    with lake.without_pixels():
        assert "Measured 0 new marks" in lake.run("extract")
    assert lake.sizes() == before


def test_a_users_family_is_measured_again_only_where_an_input_changed(screened, mammograms, tmp_path, recipe, edited):
    lake = screened.copy(tmp_path)
    plain = recipe(OWN.format('"own_methods:brightness"'), "plain")
    lake.run("extract", "--recipe", plain)
    lake.run("extract", "--recipe", recipe(OWN.format('{ method = "own_methods:brightness", power = 2 }'), "squared"))
    squared, means = lake.export("features"), lake.export("features", "--recipe", plain)
    np.testing.assert_allclose(squared["brightness_mean"], means["brightness_mean"] ** 2, rtol=1e-6)
    first = pd.read_csv(mammograms).iloc[0]
    pixels = pydicom.dcmread(mammograms.parent / first.image).pixel_array
    inside = pixels[first.y : first.y + first.height, first.x : first.x + first.width]
    assert means["brightness_mean"][0] == pytest.approx(inside.mean() / 4095, rel=0.01)

    def change(rows):
        rows.loc[0, ["row_spacing_mm", "column_spacing_mm"]] = 0.5
        rows.loc[2, "pathology"] = "benign"
        return rows

    lake.run("ingest", edited(mammograms, change))
    assert "39 of 40 marks measured" in lake.run("status")
    assert "Measured 1 new mark " in lake.run("extract", "--recipe", plain)


def test_a_step_that_raises_rejects_its_mark_and_is_tried_again_without_new_rows(
    screened, mammograms, tmp_path, recipe
):
    lake, fussy = screened.copy(tmp_path), recipe(OWN.format('"own_methods:fussy"') + "\n[crop]\nresample = false")
    odd = int((pd.read_csv(mammograms)["width"] % 2).sum())
    assert "an odd width" in lake.run("extract", "--recipe", fussy, status=int(odd > 20))
    assert lake.export("rejects")["stage"].tolist() == ["extract"] * odd
    before = lake.sizes()
    assert f"Tried {odd} marks again" in lake.run("extract", "--recipe", fussy)
    assert lake.sizes() == before


def test_a_lesion_across_two_sweeps_measures_as_in_the_uncut_slices(lake, tmp_path, recipe):
    slices = [phantoms.ultrasound(3, malignant=True, view=view) for view in phantoms.ULTRASOUND_VIEWS]
    spacing, seam = slices[0].spacing, round(Box.around(slices[0].mask).centre[0])
    rows = []
    for sweep, columns in enumerate((slice(0, seam + 6), slice(seam - 6, None))):
        # One multi-frame file for each sweep.
        pages = [Image.fromarray(one.pixels[:, columns]) for one in slices]
        pages[0].save(tmp_path / f"{sweep}.tif", save_all=True, append_images=pages[1:])
        for frame, one in enumerate(slices):
            Image.fromarray(one.mask[:, columns]).save(tmp_path / f"{sweep}-{frame}.png")
            rows.append({"image": f"{sweep}.tif", "frame": frame, "mask": f"{sweep}-{frame}.png", "sweep": sweep})
            rows[-1] |= {"sweep_offset_mm": columns.start * spacing.column_mm, "slice_distance_mm": 2}
    shared = {"patient_id": "p", "lesion_id": "l", "modality": "US", "series_id": "s", "slice_position_mm": 10}
    shared |= {"row_spacing_mm": spacing.row_mm, "column_spacing_mm": spacing.column_mm}
    pd.DataFrame(rows).assign(**shared).to_csv(tmp_path / "volume.csv", index=False)
    lake.run("ingest", tmp_path / "volume.csv")
    lake.run("extract", "--recipe", "ultrasound-2.5d")

    features = lake.export("features")
    assert len(features) == 4
    for row in features.to_dict("records"):
        whole = slices[row["frame"]]
        box = Box.around(whole.mask)
        frame = Frame(whole.pixels, Greyscale((0, 255), (0, 1)), "US", spacing)
        [uncut] = measure(frame, [Mark(box, whole.mask[box.slices])], parse_recipe('extends = "ultrasound-2.5d"'))
        assert {name: row[name] for name in uncut.features} == pytest.approx(uncut.features, rel=1e-3)
