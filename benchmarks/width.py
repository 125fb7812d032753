"""Every command and public function on whole compendia, in wall seconds with kernels compiled. A cell gives
the command line, `spark-submit.sh` and Python, in that order. Each command pays for its own start, Spark's included,
whereas the Python calls share one process and one session. A dash means that the step has no such way in.
"""

import shutil
from pathlib import Path

from benchmarks.interfaces import INTERFACES, Step, Timings
from benchmarks.shapes import Shape
from exprlake.analyses import jobs, queries
from tests.builders import pipeline_of_every_job

SHEETS = {"studies": "studies.tsv", "samples": "samples.tsv"}


def measure(shape: Shape, folder: Path) -> dict[str, Timings]:
    shape.write(folder)
    pipeline = pipeline_of_every_job(folder, "lake", **{job: shape.settings.get(job, {}) for job in jobs()})
    timings = {}
    for name, interface in INTERFACES.items():
        timings[name] = interface(folder, _steps(shape, pipeline))
        shutil.rmtree(folder / "lake")
    return timings


def _steps(shape: Shape, pipeline: Path) -> list[Step]:
    def step(command: str, remark: str = "", **settings: object) -> Step:
        return Step(command + remark, command, shape.settings.get(command, {}) | settings)

    return [
        step("ingest", **SHEETS),
        step("ingest", ", with nothing new", **SHEETS),
        *map(step, jobs()),
        step("refresh", ", with nothing new", pipeline=pipeline),
        *(step(query, gmt="modules.gmt") if query == "modulegmt" else step(query) for query in queries()),
        step("report", output="report"),
        step("export", ", of a table to Excel", table="differential_effects", file="effects.xlsx"),
        step("export", ", of breast samples", table="gene_expression", file="genes.tsv", where="tissue = 'breast'"),
        step("status"),
        step("catalog"),
        *(step(command) for command in ("annotate", "freeze") if command in shape.settings),
        step("remove"),
        step("vacuum", keep_days=0),
    ]
