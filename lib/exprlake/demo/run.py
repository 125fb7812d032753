"""The demo: simulate, ingest, run every job, write the report."""

import filecmp
import tempfile
from pathlib import Path

from exprlake.analyses import jobs
from exprlake.analyses.runner import run_job
from exprlake.api import Lake
from exprlake.demo.simulate import simulate
from exprlake.errors import InputError
from exprlake.lake.snapshot import Snapshot
from exprlake.paths import absolute


def demo_lake(folder: str, master: str | None = None) -> Lake:
    """Simulate a compendium into ``folder/data`` and ingest it into ``folder/lake``.

    Either may exist only if an earlier demo left it.
    """
    root = Path(absolute(folder))
    if "://" in folder:
        raise InputError(f"{folder}: the demo needs a folder on this machine.")
    lake = Lake(root / "lake", master=master)
    data = root / "data"
    simulated = simulate()
    runs = Snapshot.latest(lake.storage).runs
    if runs and not (data / "studies.tsv").exists():
        raise _not_the_demos(root / "lake")
    if runs and not str(runs[0].settings.get("studies")).endswith("/data/studies.tsv"):
        raise _not_the_demos(root / "lake")
    if data.exists():
        with tempfile.TemporaryDirectory() as fresh:
            simulated.write(fresh)
            _require_same_files(data, Path(fresh))
    simulated.write(data)
    lake.ingest(studies=data / "studies.tsv", samples=data / "samples.tsv")
    return lake


def _require_same_files(data: Path, fresh: Path) -> None:
    """Stop if writing the simulated files would change any file, or mix them with somebody's own data."""
    names = [path.relative_to(fresh) for path in fresh.rglob("*") if path.is_file()]
    existing = [name for name in names if (data / name).exists()]
    for name in existing:
        if not filecmp.cmp(data / name, fresh / name, shallow=False):
            raise _not_the_demos(data / name)
    if not existing and any(not path.name.startswith(".") for path in data.iterdir()):
        raise _not_the_demos(data)


def _not_the_demos(path: Path) -> InputError:
    return InputError(f"{path} is not what the demo writes, and is left alone. Give the demo a new folder.")


def run_demo(folder: str, master: str | None = None) -> None:
    """Make the demo's lake, run every job on it, and write the report."""
    lake = demo_lake(folder, master)
    for job in jobs().values():
        settings = job.settings.resolve(job.demo, folder=f"{absolute(folder)}/data")
        print(run_job(job, lake, settings), end="\n\n", flush=True)
    print(f"The data are simulated. Open {lake.report(f'{absolute(folder)}/report')}")
