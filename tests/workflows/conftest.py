"""Jobs are run as users run them, through the command's `main`, in one Spark session."""

import contextlib
import io
import shutil
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
from deltalake import DeltaTable

from mammospark.cli import main
from mammospark.formats.phantom_archive import write_phantom_archive


@dataclass
class Lake:
    folder: Path

    def run(self, *arguments, status=0):
        """What the command printed."""
        printed = io.StringIO()
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            returned = main([*map(str, arguments), "--lake", str(self.folder)])
        assert returned == status, printed.getvalue()
        return printed.getvalue()

    def export(self, table, *arguments):
        out = self.folder.with_name(f"{table}.parquet")
        self.run("export", table, "--out", out, *arguments)
        return pd.read_parquet(out)

    def table(self, name):
        """As any other Delta reader sees it."""
        return DeltaTable(self.folder / name).to_pyarrow_table(engine="datafusion").to_pandas()

    def sizes(self):
        return {table.name: DeltaTable(table).count() for table in self.folder.glob("[!.]*")}

    def copy(self, folder):
        return Lake(shutil.copytree(self.folder, folder / "lake"))

    @contextlib.contextmanager
    def without_pixels(self):
        """The pixel files stored so far are garbage for a while, so a job that reads one fails."""
        files = {file: file.read_bytes() for file in (self.folder / "tiles").glob("[!_]*/*.parquet")}
        assert files
        for file in files:
            file.write_bytes(b"not Parquet")
        try:
            yield
        finally:
            for file, content in files.items():
                file.write_bytes(content)


@pytest.fixture(scope="session", autouse=True)
def mlflow_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlflow")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder}/mlflow.db")
        patch.setenv("MAMMOSPARK_DEBUG", "1")
        # The experiment remembers where its artifacts go, which is under the working folder.
        with contextlib.chdir(folder):
            from mammospark.tracking import runs

            with runs.run("test", "first", {}):
                pass
        yield folder


@pytest.fixture
def lake(tmp_path):
    return Lake(tmp_path / "lake")


@pytest.fixture(scope="session")
def new_lake(tmp_path_factory):
    return lambda name="lake": Lake(tmp_path_factory.mktemp("lakes") / name)


@pytest.fixture(scope="session")
def ultrasound(tmp_path_factory):
    return write_phantom_archive(tmp_path_factory.mktemp("ultrasound"), patients=28, modality="US")


@pytest.fixture(scope="session")
def mammograms(tmp_path_factory):
    return write_phantom_archive(tmp_path_factory.mktemp("mammograms"), patients=20, modality="MG", masks=False)


@pytest.fixture(scope="session")
def trained(new_lake, ultrasound):
    """Ultrasound with masks, whose first 20 patients trained the model `echo`. Tests change only copies of it."""
    lake = new_lake()
    lake.run("ingest", ultrasound)
    lake.printed = lake.run("train", "--name", "echo", "--where", "patient_id < 'phantom-us-0-0020'")
    lake.run("score", "--model", "models:/echo@champion")
    return lake


@pytest.fixture(scope="session")
def screened(new_lake, mammograms):
    lake = new_lake()
    lake.run("ingest", mammograms)
    return lake


@pytest.fixture
def edited(tmp_path):
    """Writes a changed manifest that names the same files."""

    def write(manifest, change, name="edited.csv"):
        rows = pd.read_csv(manifest)
        for column in {"image", "mask"} & set(rows):
            rows[column] = [str(manifest.parent / path) for path in rows[column]]
        change(rows).to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return write


@pytest.fixture
def recipe(tmp_path):
    def write(text, name="own"):
        (tmp_path / f"{name}.toml").write_text(text)
        return tmp_path / f"{name}.toml"

    return write
