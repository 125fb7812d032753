import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import exprlake as xl
from exprlake.analyses.atlas.stored import scores_of
from tests.builders import files_of, matrix, write

SCORES = [f"pc{number}" for number in range(1, 11)]


@pytest.fixture(scope="module", params=["none", "quantile", "corrected"])
def atlas(filled, request):
    plain = {} if request.param == "corrected" else {"correct": False, "normalize": request.param}
    return xl.atlas(filled, name=f"most {request.param}", where="study <> 'ST5'", components=10, **plain)


def test_its_own_samples_get_their_stored_scores(atlas, filled):
    placed = xl.project(filled, name=atlas.name, where="study <> 'ST5'")
    assert_allclose(placed[SCORES], scores_of(atlas), atol=1e-3)


def test_new_samples_land_beside_their_tissue(atlas, filled, compendium):
    placed, new = xl.project(filled, name=atlas.name), compendium[0].query("study == 'ST5'")
    assert placed["sample"].to_list() == new["sample"].to_list()
    assert placed.group_1.str.split(";").str[0].to_list() == new.tissue.to_list()
    centroids = atlas.frame("scores").merge(atlas.frame("samples")).pivot_table("score", "group_name", "component")
    direct = np.linalg.norm(placed[SCORES].to_numpy() - centroids.loc[placed.group_2].to_numpy(), axis=1)
    assert_allclose(placed.distance_2, direct, atol=1)  # but for the 1% of gaps


def test_a_file_is_projected_as_if_ingested_and_stores_nothing(atlas, filled, compendium, tmp_path, cli):
    values, before = compendium[1][400:].T[::-1].rename(str.lower).rename_axis("id"), files_of(filled)
    options = [write(tmp_path / "visitor.tsv", values), "--output", tmp_path / "placed.tsv"]
    assert cli("project", "--lake", filled.storage.uri, "--name", atlas.name, *options)[0] == 0
    placed = pd.read_csv(tmp_path / "placed.tsv", sep="\t")
    assert_allclose(placed[SCORES], xl.project(filled, name=atlas.name)[SCORES], atol=1e-4)
    assert files_of(filled) == before


def test_gaps_do_not_move_a_sample_away_from_its_group(atlas, filled, compendium, tmp_path):
    part = write(tmp_path / "part.tsv", compendium[1].iloc[400:, :750].T.rename_axis("id"))
    placed, whole = xl.project(filled, name=atlas.name, files=part), xl.project(filled, name=atlas.name)
    assert placed.measured.max() < 0.6
    assert (placed.distance_1 < 1.1 * whole.distance_1).mean() > 0.95
    assert (placed.group_1.str[:4] == whole.group_1.str[:4]).all()


def test_what_cannot_be_projected_is_refused(atlas, filled, tmp_path):
    with pytest.raises(xl.InputError, match=r"6 samples of other with under (650|500) of the atlas's 1,300 genes"):
        xl.project(filled, name=atlas.name, files=write(tmp_path / "other.tsv", matrix()))
    with pytest.raises(xl.InputError, match="scale of ratios"):
        xl.project(filled, name=atlas.name, files=tmp_path / "other.tsv", scale="log-ratio")
    with pytest.raises(xl.InputError, match="no atlas analysis named 'absent'"):
        xl.project(filled, name="absent")


def test_an_atlas_of_probes_takes_only_samples_of_its_chip(demo_lake, simulated, caplog):
    atlas = xl.atlas(demo_lake, name="probes", where="platform = 'chip-a' and study <> 'BREAST-1'")
    placed = xl.project(demo_lake, name="probes").query("study == 'BREAST-1'")
    assert atlas.facts["level"] == "probe"
    assert placed.group_1.str.startswith("breast").all()
    assert (placed.predicted_tissue == "breast").all()
    assert len(placed) == (simulated.samples.study == "BREAST-1").sum()
    assert "BREAST-2" in caplog.text
