from functools import partial

from hypothesis import given, settings
from hypothesis import strategies as st

from curtains_hep.clusters.backlog import Backlog
from tests.clusters.toy import task


def drain(backlog):
    return [batch.keys for on_gpu in (True, False) for batch in iter(partial(backlog.pop, on_gpu), None)]


def test_the_costliest_task_starts_first():
    tasks = [task("tiny"), task("small", cost=1), task("big", cost=5), task("next", cost=9, after=("small",))]
    assert drain(Backlog(tasks, (), {}, gpus=0)) == [["big"], ["small"], ["tiny"]]


def test_stacks_are_shared_out_and_are_the_same_after_a_restart():
    tasks = [task(str(index), stack="flow") for index in range(8)]
    assert drain(Backlog(tasks, (), {}, gpus=1)) == [list("01234567")]
    assert drain(Backlog(tasks, (), {}, gpus=8)) == [list("0123"), list("4567")]
    assert drain(Backlog(tasks, set("0123"), {}, gpus=2)) == [list("4567")]


def test_a_stack_waits_for_its_members_unless_they_fail():
    tasks = [task("a"), task("b"), task("A", after=("a",), stack="s"), task("B", after=("b",), stack="s")]
    backlog = Backlog(tasks, (), failures := {}, gpus=1)
    drain(backlog)
    backlog.end("a")
    assert drain(backlog) == []
    backlog.end("b", "broke")
    assert failures == {"b": "broke", "B": "broke"}
    assert drain(backlog) == [["A"]]


@settings(derandomize=True, deadline=None)
@given(st.data(), st.integers(0, 3))
def test_every_task_runs_once_after_what_it_needs_or_is_given_up(data, gpus):
    tasks = {}
    for index in range(data.draw(st.integers(1, 12))):
        after = data.draw(st.sets(st.sampled_from([*tasks, "plan"]), max_size=2))
        tasks[str(index)] = task(
            str(index), after=tuple(after), stack=data.draw(st.sampled_from([None, "s"]))
        )
    failing = data.draw(st.sets(st.sampled_from(list(tasks)), max_size=2))
    backlog, done = Backlog(list(tasks.values()), (), lost := {}, gpus), ["plan"]
    while backlog:
        for item in (backlog.pop(True) or backlog.pop(False)).tasks:
            assert set(item.after) <= set(done)
            backlog.end(item.key, "broke" if item.key in failing else None)
            done += [] if item.key in failing else [item.key]
    assert sorted([*done[1:], *lost]) == sorted(tasks)
    assert all(key in failing or lost.keys() & tasks[key].after for key in lost)
