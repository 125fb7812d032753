"""Lakes written by earlier releases open, whole. ``python -m tests.lake.test_released`` adds the present format's."""

import shutil
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import exprlake as xl
from exprlake.lake.delta import FORMAT_VERSION
from tests.builders import matrix, stored, write

FOLDER = Path(__file__).with_name("released")
SETTINGS = {"min_group": 3, "permutations": 0}


def fill(lake, folder):
    values = matrix(20, 8)
    sheet = pd.DataFrame({"sample": values.columns, "disease": ["cancer", "normal"] * 4})
    chip = pd.DataFrame({"probe": values.index, "symbol": [f"GENE{i // 2}" for i in range(20)]})
    lake.ingest(
        write(folder / "a.tsv", values), samples=write(folder / "s.tsv", sheet), platforms=write(folder / "p.tsv", chip)
    )
    xl.differential(lake, **SETTINGS)


@pytest.mark.parametrize("version", [1])
def test_a_released_lake_opens_and_takes_new_runs(version, tmp_path):
    shutil.unpack_archive(FOLDER / f"format-{version}.tar.gz", tmp_path / "lake")
    lake = xl.Lake(tmp_path / "lake")
    assert_allclose(stored(lake), matrix(20, 8).sort_index(), atol=1e-5)
    assert stored(lake, level="gene").shape == (10, 8)
    assert Path(lake.report(tmp_path / "report")).exists()
    then = lake.result("differential").frame("effects")
    now = xl.differential(lake, force=True, **SETTINGS).frame("effects")
    assert_allclose(now.sort_values("feature").estimate, then.sort_values("feature").estimate, atol=1e-5)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        fill(xl.Lake(Path(scratch, "lake"), master="none"), Path(scratch))
        shutil.make_archive(str(FOLDER / f"format-{FORMAT_VERSION}"), "gztar", Path(scratch, "lake"))
