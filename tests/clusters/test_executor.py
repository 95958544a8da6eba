import asyncio
import os
import threading
import time
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import psutil
import pytest
import torch
from distributed import Client, LocalCluster

from curtains_hep import Config, RunError
from curtains_hep.clusters import InProcess, UserDask, executor, inspection, local
from curtains_hep.clusters.executor import execute
from curtains_hep.clusters.local import LocalDask
from curtains_hep.runs.activity import ActivityLog, Cancelled, read_activity, requesting_stop
from tests.cli.helpers import until
from tests.clusters import toy
from tests.clusters.toy import task
from tests.runs.helpers import planned_folder

LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": "127.0.0.1:0",
}


@pytest.fixture(scope="module")
def client():
    """A user's own cluster, with two threads in each of two workers."""
    options = {"processes": False, "protocol": "tcp://", "threads_per_worker": 2, "memory_limit": 0}
    with LocalCluster(n_workers=2, **options, **LOOPBACK) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def folder(tmp_path):
    return planned_folder(tmp_path / "run", Config())


def run(folder, tasks, place, models=()):
    with place:
        place.check(folder.config.device)
        return execute(
            folder, tasks if callable(tasks) else lambda: tasks, place, ActivityLog(folder.path), models
        )


def pretend_gpu(monkeypatch, fault=None):
    monkeypatch.setattr(inspection, "has_gpu", lambda: True)
    monkeypatch.setattr(inspection, "gpu_fault", lambda: fault)


def test_inputs_are_gathered_late_and_few_at_a_time(folder, client):
    out = []

    def gather():
        out.append(len(out) + 1 - sum(folder.has(item.key) for item in tasks))

    tasks = [replace(task(f"t{index}"), inputs=gather) for index in range(12)]
    tasks.append(replace(task("last", after=("t0", "t11")), inputs=lambda: folder.values("t11")["device"]))
    assert run(folder, tasks, UserDask(client)) == {}
    assert max(out) <= 3
    assert folder.values("last")["batch"] == ["cpu"]


@pytest.mark.parametrize("remote", [True, False])
def test_inputs_that_tasks_share_are_gathered_once_and_stay_as_they_were(folder, client, remote):
    gathered = Counter()

    def gather(name):
        gathered[name] += 1
        return np.zeros(3)

    def window(name, *steps):
        def pair():
            return gather(name), folder.load(name)

        yield replace(task(name, steps[0]), inputs=partial(gather, name))
        for number, step in enumerate(steps[1:]):
            yield replace(task(f"{name}{number}", step, after=(name,), reuses_inputs=True), inputs=pair)

    def tasks(step):
        return [
            *window("a", *[toy.spoil] * 3),
            *window("b", toy.spoil, step, toy.spoil),
            *window("c", step, toy.spoil),
        ]

    cluster = partial(UserDask, client) if remote else InProcess
    assert sorted(run(folder, tasks(toy.leave), cluster())) == ["b0", "c", "c0"]
    assert gathered == {"a": 1, "b": 1, "c": 1}
    assert run(folder, tasks(toy.spoil), cluster()) == {}
    assert gathered == {"a": 1, "b": 2, "c": 2}
    for key in ("a0", "a1", "b0", "b1", "c0"):
        assert folder.values(key) == {"sum": 0, "earlier": {"sum": 0, "earlier": None}}
    until(lambda: not client.cluster.scheduler.tasks, 20)


def test_a_failure_loses_only_what_waits_for_it_and_is_retried(folder, client, capsys):
    def tasks(first):
        return [
            task("a", given=first),
            task("after-a", after=("a",)),
            task("zero", toy.divide, 0 if first == "bad" else 1),
            task("exit", toy.leave if first == "bad" else toy.observe),
            task("b"),
        ]

    failures = run(folder, tasks("bad"), UserDask(client))
    broke = "the plugin [bold]broke[/bold]"
    assert failures == {
        "a": broke,
        "after-a": broke,
        "zero": "ZeroDivisionError: division by zero",
        "exit": "SystemExit: 3",
    }
    assert read_activity(folder.path).failures == failures
    printed = capsys.readouterr().err
    assert f"a toy failed: {broke}" in printed
    assert "in divide" in printed and "in observe" not in printed
    assert "in observe" in (folder.errors_path / "a.txt").read_text()
    before = folder.values("b")
    assert run(folder, tasks("good"), UserDask(client)) == {}
    assert folder.has("after-a") and folder.values("b") == before
    assert not folder.errors_path.exists()


@pytest.mark.parametrize("given", [1, 0])
def test_a_later_task_may_start_early_and_runs_once(folder, monkeypatch, given):
    monkeypatch.setattr(executor, "_EARLY_INTERVAL", 0)
    order = []

    def noted(key, step=None, given=None, **fields):
        return replace(task(key, step, **fields), inputs=lambda: order.append(key) or given)

    def early():
        return [noted("fit", toy.divide, given, cost=np.inf)] * folder.has("b")

    def tasks():
        return [*map(noted, "abcd"), *early()]

    with InProcess() as cluster:
        failures = execute(folder, tasks, cluster, ActivityLog(folder.path), list_early=early)
    assert order == ["a", "b", "fit", "c", "d"]
    assert list(failures) == ([] if given else ["fit"])


def test_in_process_a_task_runs_in_the_calling_thread_and_shows_as_running(folder):
    def step(inputs, context):
        seen.append((threading.current_thread(), read_activity(folder.path).running))
        return toy.observe(inputs, context)

    seen, before = [], dict(os.environ)
    assert run(folder, [task("a", step), task("b", step)], InProcess()) == {}
    assert seen == [(threading.current_thread(), ("a",)), (threading.current_thread(), ("b",))]
    assert folder.values("a")["threads"] == 1 and dict(os.environ) == before


def test_in_process_a_stop_request_ends_a_long_task(folder):
    def endless(inputs, context):
        request()
        while True:
            time.sleep(0.01)

    with requesting_stop(folder.path) as request, pytest.raises(Cancelled):
        run(folder, [task("a", endless)], InProcess())


def test_a_study_may_add_tasks_until_it_has_no_new_one(folder):
    def tasks():
        count = next(n for n in range(4) if n == 3 or not folder.has(f"t{n}"))
        return [task("broken", given="bad"), *(task(f"t{n}") for n in range(count + 1))]

    assert list(run(folder, tasks, InProcess())) == ["broken"]
    assert [step.key for step in folder.listed_steps() if folder.has(step.key)] == ["t0", "t1", "t2", "t3"]


def test_a_gpu_that_fails_its_check_is_not_used(tmp_path, folder, monkeypatch, capsys):
    pretend_gpu(monkeypatch, "its sums are wrong")
    run(folder, [task("a", stack="s")], InProcess())
    assert folder.values("a")["device"] == "cpu"
    assert "its sums are wrong. The run goes on with the CPU." in capsys.readouterr().err
    with pytest.raises(RunError, match="its sums are wrong"):
        run(planned_folder(tmp_path / "cuda", Config(device="cuda")), [task("a")], InProcess())


def test_a_users_threaded_cluster_gives_each_task_one_thread_and_its_own_draws(folder, client):
    client.run(torch.set_num_threads, 2)
    tasks = [task(f"draw{seed}", toy.draw, seed) for seed in range(6)] + [task("threads")]
    try:
        run(folder, tasks, UserDask(client.scheduler.address))
    finally:
        client.run(torch.set_num_threads, 1)
    assert folder.values("threads")["threads"] == 1
    for seed in range(6):
        generator = torch.Generator().manual_seed(seed)
        expected = [torch.rand(1, generator=generator).item() for _ in range(2)]
        assert folder.load(f"draw{seed}").arrays["draws"].tolist() == expected
    assert client.status == "running"


def test_tasks_are_stacked_only_for_a_gpu_and_a_failing_stack_is_split(folder, client, monkeypatch):
    def tasks(prefix, *given):
        return [task(f"{prefix}{item}", given=item, stack=prefix) for item in given]

    run(folder, tasks("cpu", 0, 1), UserDask(client))
    assert folder.values("cpu1")["batch"] == [1]
    pretend_gpu(monkeypatch)
    failures = run(folder, [*tasks("a", 0, 1, 2), *tasks("b", 0, "bad"), task("plain")], UserDask(client))
    assert list(failures) == ["bbad"]
    seen = {key: (folder.values(key)["batch"], folder.values(key)["device"]) for key in ("a1", "b0", "plain")}
    assert seen == {"a1": ([0, 1, 2], "cuda"), "b0": ([0], "cuda"), "plain": ([None], "cuda")}


@pytest.mark.parametrize("remote", [True, False])
def test_a_checkpoint_outlives_its_driver(folder, client, tmp_path, remote):
    cluster = partial(UserDask, client) if remote else InProcess
    tasks = [task("count", toy.count, (tmp_path / "marker", toy.leave))]
    assert run(folder, tasks, cluster())
    assert run(folder, tasks, cluster()) == {}
    assert folder.values("count") == {"start": 2}
    assert not folder.checkpoints_path.exists()


def test_a_stop_request_ends_the_run(folder, client):
    with requesting_stop(folder.path) as request, pytest.raises(Cancelled):
        first = replace(task("first", toy.draw), inputs=lambda: request() or 0)
        rest = [task(f"t{index}", toy.draw, index, after=("first",)) for index in range(40)]
        run(folder, [first, *rest], UserDask(client))
    assert not all(folder.has(item.key) for item in rest)


def test_an_unfit_worker_is_refused_before_any_work(tmp_path, client, monkeypatch):
    class Absent:
        def __reduce__(self):
            return __import__, ("a_plugin_that_workers_lack",)

    folder = planned_folder(tmp_path / "run", Config(device="cuda"))
    monkeypatch.setattr(inspection, "has_gpu", lambda: False)
    with pytest.raises(RunError, match="no GPU on a worker"):
        run(folder, [task("a")], UserDask(client))
    with pytest.raises(RunError, match="No module named 'a_plugin_that_workers_lack'"):
        run(folder, [task("a")], UserDask(client), [Absent()])
    ours = inspection.versions()
    answers = iter([ours | {"curtains-hep": "0.0.0"}, ours])
    monkeypatch.setattr(inspection, "versions", lambda: next(answers))
    with pytest.raises(RunError, match=r"A worker has curtains-hep 0\.0\.0"):
        run(folder, [task("a")], UserDask(client))
    assert not folder.has("a")


def test_nothing_waits_for_ever_on_an_empty_cluster(folder):
    with LocalCluster(n_workers=0, **LOOPBACK) as cluster:
        place = UserDask(cluster.scheduler_address)
        place.patience = 0.5
        with pytest.raises(RunError, match=r"No worker has been available for 0\.5 s"):
            run(folder, [task("a")], place)


def test_the_local_cluster(folder, tmp_path, monkeypatch):
    """From a running event loop, as in a notebook, and with a worker for a GPU."""
    monkeypatch.setattr(local, "has_gpu", lambda: True)
    earlier = listeners(psutil.Process())
    place, listening, children = LocalDask(2), set(), []

    def look():
        forkserver = psutil.Process(place._forkserver.pid)
        children.extend([forkserver, *forkserver.children()])
        listening.update(*map(listeners, (psutil.Process(), *children)))
        assert place.client.scheduler.address.startswith("tls://127.0.0.1:")
        assert (place.gpus(), place.resource(True), place.resource(False)) == (1, "GPU", "CPU")

    tasks = [
        task("crash", toy.crash, after=("look",)),
        task("count", toy.count, (tmp_path / "marker", toy.crash)),
        replace(task("look", after=("count",), stack="s"), inputs=look),
    ]

    async def cell():
        return run(folder, tasks, place)

    failures = asyncio.run(cell())
    assert list(failures) == ["crash"] and "died 3 times" in failures["crash"]
    assert folder.values("count") == {"start": 2}
    assert folder.values("look")["pid"] != os.getpid()
    assert {address.ip for address in listening - earlier} == {"127.0.0.1"}
    assert len(children) == 4 and not any(child.is_running() for child in children)


def listeners(process):
    return {item.laddr for item in process.net_connections() if item.status == "LISTEN"}
