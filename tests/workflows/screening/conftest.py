import pandas as pd
import pytest
from PIL import Image

from mammospark.imaging import phantoms


@pytest.fixture(scope="session")
def collections(new_lake, mammograms, tmp_path_factory):
    """Marked masses with density labels, and a second collection with normals and cancers of no known location."""
    folder = tmp_path_factory.mktemp("collections")
    rows = pd.read_csv(mammograms).assign(breast_density=lambda rows: rows.index // 2 % 4 + 1)
    rows.assign(image=[mammograms.parent / image for image in rows["image"]]).to_csv(folder / "masses.csv", index=False)
    others = []
    for seed, pathology in enumerate(["normal"] * 4 + ["malignant"] * 3, start=500):
        phantom = phantoms.mammogram(seed, malignant=None if pathology == "normal" else True)
        Image.fromarray(phantom.pixels).save(folder / f"{seed}.png")
        others.append({"image": f"{seed}.png", "patient_id": seed, "pathology": pathology})
    pd.DataFrame(others).to_csv(folder / "others.csv", index=False)
    lake = new_lake()
    lake.run(
        "ingest", folder / "masses.csv", folder / "others.csv", "--modality=MG", "--spacing-mm", phantom.spacing.row_mm
    )
    lake.printed = lake.run("train", "--name", "screen")
    return lake
