import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import exprlake as xl
from exprlake.analyses import jobs
from exprlake.analyses.differential import run as differential
from exprlake.demo.simulate import simulate
from tests.builders import matrix, pipeline_of_every_job, write

PIPELINE = """lake = "lake"
report = "report"
settle_seconds = 0.1

[[source]]
files = "incoming"
samples = "data/samples.tsv"
platforms = "data/platforms"

[[analysis]]
job = "differential"
permutations = 0

[[analysis]]
job = "differential"
name = "lung"
where = "tissue = 'lung'"
permutations = 0
"""


@pytest.fixture
def refresh(tmp_path, cli):
    simulate(genes=600, tissues=3, studies_per_tissue=1).write(tmp_path / "data")
    (tmp_path / "incoming").mkdir()
    arrive(tmp_path, "BREAST-1", "LUNG-1")
    return lambda *options: cli("refresh", write(tmp_path / "pipeline.toml", PIPELINE), *options)


def arrive(folder, *studies):
    for study in studies:
        (folder / f"data/studies/{study}.tsv").rename(folder / f"incoming/{study}.tsv")


def stamps(folder):
    return {path: path.stat().st_mtime_ns for part in ("lake", "report") for path in Path(folder, part).rglob("*")}


def test_only_what_is_stale_runs_and_it_says_why_and_what_changed(refresh, tmp_path):
    assert "differential 'default' would run: it has never run" in refresh("--dry-run")[1]
    assert not (tmp_path / "lake").exists()
    assert refresh()[0] == 0
    arrive(tmp_path, "COLON-1")
    before = stamps(tmp_path)
    assert "Would ingest COLON-1" in refresh("--dry-run")[1]
    assert stamps(tmp_path) == before

    status, output, _ = refresh()
    assert status == 0
    for expected in (
        "COLON-1 (added)",
        "1 study added (COLON-1)",
        "Genes: ",
        " gained",
        "'lung' is up to date",
        "Rebuilt",
    ):
        assert expected in output


def test_adding_a_study_gives_the_results_of_a_run_from_nothing(cli, pipeline_run):
    studies = pd.read_csv(pipeline_run / "studies.tsv", sep="\t")
    write(pipeline_run / "fewer.tsv", studies.query("study != 'LUNG-1'"))
    for sheet in ("fewer.tsv", "studies.tsv"):
        assert cli("refresh", pipeline_of_every_job(pipeline_run, "grown", sheet))[0] == 0

    for table in (table.name for job in jobs().values() for table in job.tables):
        grown, fresh = (xl.Lake(pipeline_run / lake).frame(table) for lake in ("grown", "expected"))
        pd.testing.assert_frame_equal(grown, fresh, check_exact=True, obj=table)


def test_with_nothing_new_it_writes_nothing_and_starts_no_jvm(refresh, tmp_path):
    refresh()
    before = stamps(tmp_path)
    script = "from exprlake.cli import main; import sys; main(sys.argv[1:]); assert 'pyspark' not in sys.modules"
    subprocess.run(
        [sys.executable, "-c", script, "refresh", tmp_path / "pipeline.toml", "--master", "local"], check=True
    )
    assert stamps(tmp_path) == before


def test_a_dry_run_foresees_the_annotation_of_new_studies(cli, tmp_path):
    write(tmp_path / "terms.obo", "format-version: 1.2\n\n[Term]\nid: UBERON:0002107\nname: liver\n")
    text = "lake = 'lake'\nsettle_seconds = 0\nsource = [{files = 'incoming'}]\nannotate = {ontologies = 'terms.obo'}"
    write(tmp_path / "incoming/a.tsv", matrix())
    assert cli("refresh", pipeline := write(tmp_path / "pipeline.toml", text))[0] == 0
    assert cli("refresh", pipeline, "--dry-run")[1] == "Nothing is new.\n"
    write(tmp_path / "incoming/b.tsv", matrix(seed=1))
    assert cli("refresh", pipeline, "--dry-run")[1] == "Would ingest b.tsv.\nWould annotate the samples.\n"


def test_a_bad_file_sets_the_status_and_the_rest_goes_on(refresh, tmp_path):
    write(tmp_path / "incoming/bad.tsv", "id\tA\tB\ng1\t7\t8\ng2\t7\tlow\n")
    status, output, errors = refresh()
    assert (status, "'low' is not a number" in errors, output.count(" ran in ")) == (2, True, 2)


def test_a_failed_analysis_sets_the_status_and_the_rest_goes_on(refresh, monkeypatch):
    run = differential.run
    monkeypatch.setattr(differential, "run", lambda context: run(context) if context.settings.where else 1 / 0)
    status, output, _ = refresh()
    assert status == "differential 'default' failed: division by zero"
    assert "'lung' ran" in output
    assert "Rebuilt" in output


def test_files_that_are_still_being_copied_wait(refresh, tmp_path):
    (tmp_path / "incoming").symlink_to((tmp_path / "incoming").rename(tmp_path / "elsewhere"))
    text = matrix().to_csv(sep="\t")
    write(tmp_path / "incoming/other.tsv.part", text)
    with (tmp_path / "incoming/slow.tsv").open("w") as copying:
        print(*text.splitlines()[:10], sep="\n", file=copying, flush=True)
        status, output, _ = refresh()
        assert (status, "left for next time: other.tsv.part, slow.tsv" in output) == (0, True)
        print(*text.splitlines()[10:], sep="\n", file=copying)
    assert "slow (added)" in refresh()[1]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (("permutations = 0\n\n", "permutation = 0\n\n"), "analysis 1: Unknown setting 'permutation'"),
        (('job = "differential"', 'job = "diferential"'), "Did you mean 'differential'"),
        (('name = "lung"', ""), "is there twice"),
        (("[[source]]", "[[sources]]"), "Did you mean 'source'"),
    ],
)
def test_a_mistake_in_the_pipeline_stops_it_before_anything_runs(cli, tmp_path, mistake, message):
    status, _, errors = cli("refresh", write(tmp_path / "pipeline.toml", PIPELINE.replace(*mistake)))
    assert (status, message in errors, (tmp_path / "lake").exists()) == (2, True, False)
