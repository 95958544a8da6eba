from hypothesis import given, settings
from hypothesis import strategies as st

from curtains_hep.clusters.backlog import Backlog
from tests.clusters.toy import task

BOTH = (False, True)


def drain(backlog):
    return [batch.keys for batch in iter(lambda: backlog.pop(BOTH), None)]


def test_the_longest_chain_starts_first():
    tasks = [task("big", cost=5), task("small", cost=1), task("next", cost=9, after=("small",)), task("tiny")]
    assert drain(Backlog(tasks, (), gpus=0)) == [["small"], ["big"], ["tiny"]]


def test_stacks_are_shared_out_and_are_the_same_after_a_restart():
    tasks = [task(str(index), stack="flow") for index in range(8)]
    assert drain(Backlog(tasks, (), gpus=1)) == [list("01234567")]
    assert drain(Backlog(tasks, (), gpus=8)) == [list("0123"), list("4567")]
    assert drain(Backlog(tasks, set("0123"), gpus=2)) == [list("4567")]


def test_a_stack_waits_for_its_members_unless_they_fail():
    tasks = [task("a"), task("b"), task("A", after=("a",), stack="s"), task("B", after=("b",), stack="s")]
    backlog = Backlog(tasks, (), gpus=1)
    drain(backlog)
    backlog.finish("a")
    assert drain(backlog) == []
    assert [lost.key for lost in backlog.fail("b")] == ["b", "B"]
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
    backlog, done, lost = Backlog(list(tasks.values()), (), gpus), ["plan"], []
    while backlog:
        if not backlog.ready:
            backlog.flush()
        for item in backlog.pop(BOTH).tasks:
            assert set(item.after) <= set(done)
            if item.key in failing:
                lost += [other.key for other in backlog.fail(item.key)]
            else:
                backlog.finish(item.key)
                done.append(item.key)
    assert sorted(done[1:] + lost) == sorted(tasks)
    assert all(key in failing or set(tasks[key].after) & set(lost) for key in lost)
