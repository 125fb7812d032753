"""Random sequences of commands, kills, outside maintenance and damage, with what must hold after every step.

``python -m tests.lake.sequences FIRST STOP`` runs those seeds and prints a tally.
"""

import contextlib
import logging
import os
import random
import shutil
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np
from deltalake import DeltaTable, QueryBuilder

import exprlake as xl
from exprlake.compendium import catalog, packs
from exprlake.compendium.reader import Reader
from exprlake.compendium.studies import studies_of
from exprlake.errors import DamageError, InputError
from exprlake.lake import transaction
from exprlake.lake.runs import forget_runs
from exprlake.lake.vacuum import vacuum
from tests.builders import matrix, write
from tests.lake.mishaps import HARMS, MAINTENANCE, Killed, delta_tables, dying_at, flip_bit, maintain

NAMES = "abcdef"
VERSIONS = 2
STEPS = 5
VALUES = {
    (name, version): matrix(12, 3, seed=VERSIONS * number + version).sort_index()
    for number, name in enumerate(NAMES)
    for version in range(VERSIONS)
}


@contextlib.contextmanager
def small_limits():
    """So that a lake of six studies has packs, several shards and merged files of runs."""
    with (
        mock.patch.object(packs, "MIN_TINY_FILES", 2),
        mock.patch.object(catalog, "MAX_SHARD_SAMPLES", 14),
        mock.patch.object(transaction, "MAX_SMALL_RUN_FILES", 3),
    ):
        yield


def prepare(folder):
    """Write every version of every study, and the lake from which each sequence starts."""
    for (name, version), values in VALUES.items():
        write(folder / f"{version}/{name}.tsv", values)
    lake = xl.Lake(folder / "start", master="none")
    lake.ingest([folder / f"0/{name}.tsv" for name in "abc"], scale="log2")
    lake.ingest(folder / "0/d.tsv", scale="log2")


class Sequence:
    def __init__(self, folder, seed):
        self.folder = folder
        self.random = random.Random(seed)
        self.lake = xl.Lake(shutil.copytree(folder / "start", folder / f"lake-{seed}"), master="none")
        self.states = [dict.fromkeys("abcd", 0)]
        """Each is the version of every study. There are several while it is open whether a command took effect."""
        self.harms = 0
        self.story = []

    def run(self):
        """Returns how it ended."""
        steps = [self.command, self.command, self.kill, self.maintenance, self.harm]
        for _ in range(STEPS):
            self.random.choice(steps)()
            self.read_back()
        unreadable = self.read_back()
        verification = self.lake.verify()
        named = {each.name for each in verification.damage}
        assert unreadable <= named or {"runs", "studies"} & named, (unreadable, verification)
        if verification:
            self.check_other_readers()
            return "whole"
        assert self.harms, verification
        try:
            self.recover()
        except InputError as error:
            assert self.harms > 1, error  # only the loss of both copies of something is beyond repair
            return "named as damaged, beyond repair"
        return "named as damaged, then repaired"

    def command(self):
        kind = self.random.choice(["ingest", "ingest", "remove", "vacuum", "repair"])
        versions = {name: self.random.randrange(VERSIONS) for name in self.random.sample(NAMES, 2)}
        gone = self.random.choice(NAMES)
        self.story.append((kind, versions, gone))
        after = self.states
        if kind == "ingest":
            after = [state | versions for state in self.states]
        elif kind == "remove":
            after = [{name: version for name, version in state.items() if name != gone} for state in self.states]
        before = self.states
        self.states = before + after
        try:
            if kind == "ingest":
                self.ingest(versions)
            elif kind == "remove":
                self.lake.remove(gone)
            elif kind == "repair":
                self.lake.verify(repair=True)
            else:
                for lease in Path(self.lake.storage.uri).glob("_running/*"):
                    os.utime(lease, (0, 0))
                vacuum(self.lake.storage, keep_days=0, keep_runs=1, dry_run=False)
            self.states = after
        except InputError as error:
            assert self.harms or "has no study" in str(error), error
            if kind == "ingest":  # one study may be refused and the other stored
                self.states += [state | {name: versions[name]} for state in before for name in versions]

    def ingest(self, versions):
        self.lake.ingest([self.folder / f"{version}/{name}.tsv" for name, version in versions.items()], scale="log2")

    def kill(self):
        step = self.random.randrange(32)
        self.story.append(("kill", step))
        with contextlib.suppress(Killed), dying_at(step):
            self.command()

    def maintenance(self):
        tables = delta_tables(self.lake)
        table = self.random.choice([name for name in ("runs", "expression") if name in tables] + tables)
        steps = [*self.random.sample(sorted(MAINTENANCE), 2), "vacuum"]
        self.story.append((table, steps))
        try:
            maintain(self.lake, steps, [table])
        except BaseException:  # a client may fail on a damaged table
            if not self.harms:
                raise

    def harm(self):
        root = Path(self.lake.storage.uri)
        area = self.random.choice(["expression/_data", "expression", "runs", "runs/_delta_log", "", ""])
        files = sorted((path for path in (root / area).rglob("*") if path.is_file()), key=os.path.getmtime)
        if not files:
            return
        path = self.random.choice(files)
        kind = self.random.choice(["flipped", "flipped", *HARMS])
        if kind == "deleted" and path.parent.name == "_delta_log" and self.random.random() < 0.3:
            path = path.parent
        self.story.append((kind, str(path.relative_to(root))))
        self.harms += 1
        if kind == "flipped":
            flip_bit(path, self.random.randrange(2**20), self.random.randrange(8))
        else:
            HARMS[kind](path)

    def read_back(self):
        """Require that what can be read is exactly one of the states. Returns the studies that cannot be."""
        forget_runs()
        try:
            snapshot = self.lake.snapshot()
            snapshot.read("studies")  # past this process's cache
            studies = studies_of(snapshot)
        except DamageError:
            assert self.harms
            return set(NAMES)
        read = {}
        for name, study in studies.items():
            try:
                read[name] = Reader.of_files(snapshot.storage, snapshot.files("expression", study.slot), 12).read()
            except DamageError as error:
                assert self.harms
                assert f"Study {name} " in str(error)

        def is_state(state):
            same = (np.array_equal(read[name], VALUES[name, state[name]].T.astype(np.float32)) for name in read)
            return state.keys() == studies.keys() and all(same)

        self.seen = [state for state in self.states if is_state(state)]
        assert self.seen, (list(studies), self.states)
        return studies.keys() - read.keys()

    def recover(self):
        """Do what the messages say."""
        verification = self.lake.verify(repair=True)
        self.read_back()
        if verification.studies:
            versions = {name: self.seen[0][name] for name in verification.studies}
            self.ingest(versions)
            self.states = [state | versions for state in self.states]
            verification = self.lake.verify(repair=True)
        if not verification:
            raise InputError(str(verification))
        assert not self.read_back()
        self.check_other_readers()

    def check_other_readers(self):
        try:
            query = QueryBuilder().register("e", DeltaTable(self.lake.storage.url("expression")))
            rows = query.execute('select study, sample, "values" from e').read_all()
        except Exception:
            assert self.harms  # a copy that another client wrote has no checksum of ours
            return
        seen = sorted(zip(*(rows[name].to_pylist() for name in ("study", "sample", "values")), strict=True))
        expected = [
            (name, sample, values.astype(np.float32).tolist())
            for name, version in sorted(self.seen[0].items())
            for sample, values in VALUES[name, version].items()
        ]
        harmed_their_copy = any("part-" in str(step) for step in self.story)
        assert seen == expected or harmed_their_copy


def run_sequence(folder, seed):
    sequence = Sequence(folder, seed)
    try:
        return sequence.run()
    except BaseException as error:
        error.add_note(f"Seed {seed}: {sequence.story}")
        raise
    finally:
        shutil.rmtree(sequence.lake.storage.uri)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    tally = Counter()
    with tempfile.TemporaryDirectory() as scratch, small_limits():
        prepare(Path(scratch))
        for seed in range(int(sys.argv[1]), int(sys.argv[2])):
            try:
                tally[run_sequence(Path(scratch), seed)] += 1
            except Exception:
                traceback.print_exc(limit=-4)
                tally["FAILED"] += 1
            if seed % 50 == 49:
                print(seed + 1, dict(tally), flush=True)
    print(dict(tally))
    sys.exit(tally["FAILED"] > 0)
