"""ComBat on 1,000 simulated samples of ten studies by 20,000 genes, with a subtype of three values protected. sva runs
on all of it, from a matrix in memory. The whole commands also read the lake, normalise quantiles and store the matrix.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Row, build_lake, command, one_core, r_peer
from exprlake.stats.combat import combat

SAMPLES = 1000
STUDIES = 10
GENES = 20_000


def measure(scratch: Path) -> Iterator[Row]:
    generator = np.random.default_rng(0)
    study_s = np.repeat(np.arange(STUDIES), SAMPLES // STUDIES)
    subtype_s = np.arange(SAMPLES) % 3
    values_sg = generator.normal(size=(SAMPLES, GENES)) * generator.uniform(0.4, 1.2, (STUDIES, GENES))[study_s]
    values_sg += generator.normal(8, 0.7, (STUDIES, GENES))[study_s] + generator.normal(0, 0.5, (3, GENES))[subtype_s]

    values_sg.tofile(scratch / "values.bin")
    sva = r_peer("combat.R", scratch / "values.bin", SAMPLES, STUDIES)["combat"]
    ours = one_core(lambda: combat(values_sg, study_s, np.eye(3)[subtype_s]))
    yield Row("ComBat with a protected subtype", ours, "sva `ComBat`", sva, 2)

    samples = pd.DataFrame({"study": [f"D{d}" for d in study_s], "sample": [f"S{s}" for s in range(SAMPLES)]})
    samples["subtype"] = np.array(["basal", "luminal", "apocrine"])[subtype_s]
    lake = scratch / "lake"
    build_lake(lake, samples, [f"G{g:05}" for g in range(GENES)], lambda rows: values_sg[rows])
    for method, name in (("combat", "ComBat"), ("xpn", "XPN")):
        seconds, gigabytes = command("harmonize", "--lake", lake, "--method", method, "--protect", "subtype")
        yield Row(f"The whole command by {name}, wall seconds", seconds, gigabytes=gigabytes)
