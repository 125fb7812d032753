"""What the runner does for every job."""

import shutil

import numpy as np
import pandas as pd

import exprlake as xl
from exprlake.analyses import changes
from exprlake.analyses.harmonize import run as harmonize_run
from exprlake.compendium.studies import all_studies
from tests.builders import fill, matrix, write


def three_studies(lake):
    values = matrix(120, 60)
    labels = {"study": np.repeat(["A", "B", "C"], 20), "sample": values.columns, "disease": ["cancer", "normal"] * 30}
    return fill(lake, pd.DataFrame(labels), values)


def test_a_moved_project_stays_up_to_date(tmp_path, cli):
    sets = write(tmp_path / "old" / "sets.gmt", "SET\t\t" + "\t".join(f"G{number}" for number in range(30)) + "\n")
    first = xl.differential(three_studies(xl.Lake(tmp_path / "old" / "lake")), gene_sets=sets)
    moved = shutil.move(tmp_path / "old", tmp_path / "new")

    assert "up to date" in cli("status", "--lake", moved / "lake")[1]
    assert xl.differential(xl.Lake(moved / "lake"), gene_sets=moved / "sets.gmt").run.run == first.run.run
    write(moved / "sets.gmt", "SET\t\tG1\tG2\n")
    assert "sets.gmt changed" in " ".join(cli("status", "--lake", moved / "lake")[1].split())


def test_a_study_removed_while_a_matrix_is_made_stays_removed(lake, monkeypatch):
    def run_then_remove(context, run=harmonize_run.run):
        outcome = run(context)
        lake.remove("B")
        return outcome

    monkeypatch.setattr(harmonize_run, "run", run_then_remove)
    xl.harmonize(three_studies(lake), repeats=2)
    assert sorted(study.study for study in all_studies(lake.snapshot())) == ["A", "A", "C", "C"]


def test_a_run_stores_what_it_gained_and_lost(lake):
    values = matrix(150, 12)
    lake.ingest({"A": values, "B": values.add_prefix("first ")[["first S0"]]}, scale="log2")
    assert xl.duplicates(lake).frame("changes").empty
    lake.ingest({"B": values.add_prefix("second ")[["second S1"]]}, scale="log2")
    result = xl.duplicates(lake)
    assert result.frame("changes")[["change", "name"]].to_numpy().tolist() == [
        ["gained", "A/S1/B/second S1"],
        ["lost", "A/S0/B/first S0"],
    ]
    assert result.facts["changes"] == ["Pairs: 1 gained (A/S1/B/second S1), 1 lost (A/S0/B/first S0), 1 now."]


def test_a_group_is_named_by_its_leading_members():
    assert changes._named(["COL1A1", "LUM", "SPARC", "FBN1"]) == "COL1A1+LUM+SPARC of 4 members"
