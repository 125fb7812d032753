"""How often the leading modules of real studies return when a fifth of the studies are left out.

Run it by ``python -m benchmarks.coexpression_stability LAKE [RUNS]``. Its figure is in docs/jobs/coexpression.md. The
job's own stability regroups the pairs of one scan, whereas each run here is the whole job. The runs are stored in a
temporary copy of the lake, which must be a local folder.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import exprlake as xl
from exprlake.analyses.result import Result

SHARE_LEFT_OUT = 0.2
MIN_JACCARD = 0.5


def module_genes(result: Result) -> dict[int, set[str]]:
    """The genes of each module, by its number."""
    return {module: set(genes) for module, genes in result.frame("members").groupby("module")["gene"]}


def best_jaccard(genes: set[str], modules: dict[int, set[str]]) -> float:
    """The Jaccard index of these genes with the module that is most like them."""
    return max((len(genes & other) / len(genes | other) for other in modules.values()), default=0.0)


def best_matches(lake: xl.Lake, runs: int) -> np.ndarray:
    """The best Jaccard index of each leading module (columns) in each run (rows), printed as the runs end."""
    whole = xl.coexpression(lake, name="all studies")
    modules = module_genes(whole)
    leading = [modules[module] for module in whole.frame("overview").query("leading")["module"]]
    studies = np.unique(whole.frame("datasets")["study"])
    print(f"All {len(studies)} studies with a dataset: leading modules of {[len(genes) for genes in leading]} genes.")

    generator = np.random.default_rng(0)
    matches = np.zeros((runs, len(leading)))
    for run in range(runs):
        left_out = generator.choice(studies, round(SHARE_LEFT_OUT * len(studies)), replace=False)
        quoted = ", ".join(f"'{study}'" for study in left_out)
        part = xl.coexpression(lake, name=f"run {run + 1}", where=f"study not in ({quoted})")
        part_modules = module_genes(part)
        matches[run] = [best_jaccard(genes, part_modules) for genes in leading]
        print(f"Run {run + 1}: {len(part.frame('edges')):,} edges; Jaccard indices {matches[run].round(2)}.")
    return matches


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(sys.argv[1], Path(folder, "lake"))
        indices = best_matches(xl.Lake(copy, master="none"), int(sys.argv[2]) if sys.argv[2:] else 6)
    returned = indices >= MIN_JACCARD
    print(f"The leading modules returned {returned.sum()} times out of {returned.size} ({returned.mean():.0%}).")
