"""A stage gives the same answers in this process and on Spark, and ships each task once."""

import operator
import os
import pickle

import numpy as np
import pytest

from exprlake import InputError
from exprlake.cluster import executors as executors_module
from exprlake.cluster import planner, tasks
from exprlake.cluster.executors import Executors


@pytest.mark.parametrize("seed", range(5))
def test_packing_keeps_every_item_in_order_and_under_the_limit(seed):
    sizes = np.random.default_rng(seed).exponential(10, 200).tolist()
    runs = planner.pack(sizes, 30)
    assert [index for run in runs for index in run] == list(range(200))
    assert all(len(run) == 1 or sum(sizes[run.start : run.stop]) <= 30 for run in runs)


@pytest.mark.parametrize("count", [1, 2, 15, 16, 17, 255, 256, 257, 300, 4097])
def test_reducing_uses_every_answer_once_and_in_order(count):
    joined = Executors(master="none").reduce(lambda number: [number], range(count), operator.add, "Joining")
    assert joined == list(range(count))


@pytest.mark.spark
@pytest.mark.parametrize("count", [1, 16, 17, 273])
@pytest.mark.parametrize("cores", [2, 40])
def test_spark_reduces_by_the_same_tree_as_the_driver(spark, count, cores, monkeypatch):
    monkeypatch.setattr(Executors, "cores", cores if count < 100 else cores // 2)

    def combine(first, second):
        return f"({first} {second})"

    here, there = (
        each.reduce(str, range(count), combine, "Joining") for each in (Executors(None, "none"), Executors(spark))
    )
    assert here == there


@pytest.mark.spark
def test_an_input_error_comes_through_a_reduction(spark):
    def check(number):
        if number == 20:
            raise InputError("Twenty is wrong.")
        return number

    with pytest.raises(InputError, match="Twenty is wrong"):
        Executors(spark).reduce(check, range(40), operator.add, "Adding")


@pytest.mark.spark
def test_a_worker_receives_only_its_own_tasks(spark):
    payloads = [bytes([number]) * 100_000 for number in range(32)]
    partitions = planner.plan_partitions(len(payloads), 1, cores=2)
    shipped = tasks._task_rows(spark, payloads, partitions).selectExpr("spark_partition_id() as partition", "tasks")
    rows = shipped.collect()
    assert [row.partition for row in rows] == list(range(16))
    assert [payload for row in rows for payload in pickle.loads(row.tasks)] == payloads
    assert max(len(row.tasks) for row in rows) < 201_000


@pytest.mark.spark
def test_the_embedded_spark_gets_a_stage_by_its_size_alone(spark, monkeypatch):
    monkeypatch.delenv("EXPRLAKE_MASTER")
    monkeypatch.setattr(executors_module, "provided_session", lambda: None)
    monkeypatch.setattr(executors_module, "start_session", lambda master: spark)

    def processes(size):
        return set(Executors().map(lambda _: os.getpid(), range(4), "Asking", size))

    assert processes(planner.SIZEABLE - 1) == {os.getpid()}
    assert os.getpid() not in processes(planner.SIZEABLE)
