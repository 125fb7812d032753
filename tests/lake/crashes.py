"""Run a command many times, each on its own copy of a folder, and kill each run one step later than the last.

Usage: python -m tests.lake.crashes FOLDER COMMAND... Copies are FOLDER-0, FOLDER-1, ...; the last ran to its end.
Runs are forked, so that each need not import everything again.
"""

import itertools
import os
import shutil
import signal
import sys

import numpy as np

import exprlake.analyses.differential.run
import exprlake.compendium.ingest.run  # noqa: F401
from exprlake.cli import main
from exprlake.lake import delta
from exprlake.lake.storage import Storage
from exprlake.stats.mixed import MixedModel, fit_mixed


def die_at(step):
    """Steps are the moments after a file is opened, copied or removed, and before and after a Delta commit."""
    steps = itertools.count()

    def tick():
        if next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    def watched(function, before):
        def call(*arguments, **options):
            if before:
                tick()
            result = function(*arguments, **options)
            tick()
            return result

        return call

    for owner, name in [(Storage, "create"), (Storage, "delete"), (Storage, "copy"), (delta, "create_log")]:
        setattr(owner, name, watched(getattr(owner, name), before=False))
    delta.commit = watched(delta.commit, before=True)


if __name__ == "__main__":
    folder, *command = sys.argv[1:]
    model = MixedModel(np.column_stack([np.ones(8), np.arange(8) % 2]), [np.arange(8) // 4])
    fit_mixed(model, model.summarise(np.random.default_rng(0).random((8, 1), np.float32)))
    for step in itertools.count():
        shutil.copytree(folder, f"{folder}-{step}")
        if not (child := os.fork()):
            os.chdir(f"{folder}-{step}")
            die_at(step)
            main(command)
            os._exit(0)
        status = os.waitpid(child, 0)[1]
        if not os.WIFSIGNALED(status):
            sys.exit(os.waitstatus_to_exitcode(status))
