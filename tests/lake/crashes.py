"""Run a command many times, each on its own copy of a folder, and kill each run one step later than the last.

Usage: python -m tests.lake.crashes FOLDER COMMAND... Copies are FOLDER-0, FOLDER-1, ...; the last ran to its end.
Runs are forked, so that each need not import the modules and load the kernels again.
"""

import gc
import importlib
import itertools
import os
import pickle
import shutil
import signal
import sys
import tempfile
from functools import partial
from pathlib import Path

from numba.extending import is_jitted

from exprlake.cli import main
from exprlake.lake import delta
from exprlake.lake.storage import Storage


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


def run_forked(folder, copy, *actions):
    """Copy a folder, and call the actions there in a child process. Returns its exit code, or minus its signal."""
    shutil.copytree(folder, copy)
    child = os.fork()
    if child == 0:
        os.chdir(copy)
        for action in actions:
            action()
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def record_loaded(file):
    """Write, for each of our modules that is imported, the signatures for which its kernels have been called."""
    modules = {name: vars(module) for name, module in list(sys.modules.items()) if name.startswith("exprlake.")}
    signatures = {
        module: {name: member.signatures for name, member in members.items() if is_jitted(member)}
        for module, members in modules.items()
    }
    file.write_bytes(pickle.dumps(signatures))


def warm_up(folder, command):
    """Load the modules and kernels that a command uses.

    A child runs it to find out which, since delta-rs cannot be used in a fork of a process that has used it.
    """
    with tempfile.TemporaryDirectory() as scratch:
        record = Path(scratch, "loaded")
        assert run_forked(folder, Path(scratch, "copy"), partial(main, command), partial(record_loaded, record)) == 0
        loaded = pickle.loads(record.read_bytes())
    for module_name, kernels in loaded.items():
        module = importlib.import_module(module_name)
        for name, signatures in kernels.items():
            for signature in signatures:
                getattr(module, name).compile(signature)
    gc.freeze()  # or each child would copy every page that its garbage collector looks at


if __name__ == "__main__":
    folder, *command = sys.argv[1:]
    warm_up(folder, command)
    for step in itertools.count():
        status = run_forked(folder, f"{folder}-{step}", partial(die_at, step), partial(main, command))
        if status != -signal.SIGKILL:
            sys.exit(status)
