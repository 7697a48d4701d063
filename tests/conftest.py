import os
import sys
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

PLUGINS = str(Path(__file__).with_name("plugins"))
sys.path.append(PLUGINS)
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), PLUGINS]))


@pytest.fixture(scope="session")
def real_data():
    """The folder of public collections; tests that need it skip without it."""
    folder = os.environ.get("MAMMOSPARK_DATA")
    if not folder:
        pytest.skip("MAMMOSPARK_DATA is not set")
    return Path(folder)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Where tests run in two processes, a file stays in one, and so do all that share a trained model."""
    fixtures = defaultdict(set)
    for item in items:
        fixtures[item.path].update(getattr(item, "fixturenames", ()))
    for item in items:
        shared = next((name for name in ("collections", "trained") if name in fixtures[item.path]), None)
        item.add_marker(pytest.mark.xdist_group(shared or f"{item.path.parent.name}-{item.path.stem}"))
