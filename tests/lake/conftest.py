import shutil

import pandas as pd
import pytest

import exprlake as xl
from tests.builders import matrix, write


@pytest.fixture(scope="session")
def _project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    lake = xl.Lake(folder / "lake")
    sheet = pd.DataFrame({"sample": matrix().columns, "disease": ["cancer", "normal"] * 3})
    for seed, name in enumerate("ab"):
        source = write(folder / f"incoming/{name}.tsv", matrix(30 + seed, seed=seed))
        lake.ingest(source, samples=sheet.assign(study=name))
    xl.differential(lake, min_group=3)
    return folder


@pytest.fixture
def filled(_project, tmp_path):
    """A lake of three runs: study a, study b, and a differential analysis."""
    return xl.Lake(shutil.copytree(_project / "lake", tmp_path / "lake"))


@pytest.fixture
def sources(_project):
    """The folder from which ``filled`` was ingested."""
    return _project / "incoming"
