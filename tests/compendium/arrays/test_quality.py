import numpy as np
import pandas as pd
import pytest

from exprlake.compendium.arrays.quality import judge_arrays
from exprlake.compendium.arrays.records import Array, Recipe
from tests import chips
from tests.builders import page_text, stored
from tests.chips import binary_cel, folder_of_arrays, put, scan
from tests.compendium.arrays.helpers import dim, quality

SOUND = "exclude is null"


def test_a_poor_array_stays_out_until_a_sheet_or_a_limit_says_otherwise(tmp_path, lake, cdf, mapped):
    folder = folder_of_arrays(tmp_path / "cel", range(5))
    put(folder / "dim.CEL", binary_cel(dim(5)))
    put(folder / "bright.CEL", binary_cel(scan(6) + 200))
    sheet = pd.DataFrame({"sample": ["dim", "GSM0"], "exclude": ["", ""]})
    lake.ingest(folder, cdf=cdf, study="A", samples=sheet)
    assert set(stored(lake)) - set(stored(lake, SOUND)) == {"dim"}
    assert "percent_present" in lake.frame("samples").exclude.dropna().item() == quality(lake).reason["dim"]
    assert list(quality(lake)["flags"]["bright"]) == ["background"]

    lake.report(tmp_path / "site")
    page = page_text(tmp_path / "site/quality.html")
    assert "poor quality: " in page and "Median NUSE" in page and "Median GNUSE" not in page
    assert page.count("chips other than U133 are held to") == 4

    lake.ingest(samples=sheet.assign(exclude=["no", "mislabelled"]))
    assert set(stored(lake)) - set(stored(lake, SOUND)) == {"GSM0"}
    mapped.clear()
    lake.ingest(folder, cdf=cdf, study="A", samples=sheet, limits="none")
    assert len(stored(lake, SOUND).columns) == 7 and not mapped


def test_gnuse_centres_on_one_in_training_and_excludes_a_noisy_array(tmp_path, frozen, cdf, training):
    noisy = put(tmp_path / "noisy.CEL", binary_cel(scan(0) * np.random.default_rng(0).lognormal(0, 0.1, (64, 90))))
    frozen.ingest([training[0], noisy], cdf=cdf, study="A")
    gnuse = quality(frozen).gnuse_median
    assert gnuse.drop("noisy").median() == pytest.approx(1, abs=0.02)
    assert quality(frozen).reason.dropna().to_dict() == {
        "noisy": f"poor quality: gnuse_median {gnuse.noisy:.3g} is over 1.25"
    }


def test_a_table_without_mismatches_borrows_them_for_quality(tmp_path, lake, cdf):
    table = put(tmp_path / "probes.tsv", chips.probe_table(["name", "pm_x", "pm_y"]))
    assert "2 probe sets with too few" in repr(lake.ingest(folder_of_arrays(tmp_path / "a", [0]), cdf=table, study="A"))
    lake.ingest(folder_of_arrays(tmp_path / "b", [1]), cdf=table, study="B", quality_cdf=cdf)
    assert lake.frame("quality").percent_present.isna().tolist() == [True, False]


@pytest.mark.parametrize(("chip", "excluded"), [("HG-U133A", 5), ("Hu6800", 1)])
def test_limits_suit_the_chip(chip, excluded):
    """An older chip's sound arrays are brighter, and fewer of their probe sets are detected."""
    sound = {"background": 450.0, "scale_factor": 0.5, "percent_present": 18.0, "degradation_slope": 2.0}
    failed = sound | {"scale_factor": 4.0, "percent_present": 3.0}
    arrays = [Array("A", "S", None, Recipe(), chip=chip, measures=measures) for measures in [failed, *[sound] * 4]]
    assert [bool(array.fault) for array in judge_arrays(arrays, [])] == [True] * excluded + [False] * (5 - excluded)
