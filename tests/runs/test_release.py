"""Folders of release 0.1.0: a finished one keeps its numbers, and an unfinished one mixes no steps."""

import json

import numpy as np
import pytest

import curtains_hep
from curtains_hep import RunError
from curtains_hep.runs.folder import RunFolder
from tests.runs.release import CALLS, unpack


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def repeat(name, folder, **changes):
    kind, settings = CALLS[name]
    return getattr(curtains_hep, kind)(
        folder.with_name("events.parquet"), out=folder, workers=0, **settings | changes
    )


def holds(new, old):
    """Whether ``new`` has every key and value of ``old``."""
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("name", CALLS)
def test_a_finished_folder_keeps_its_numbers_and_says_whose_they_are(name, tmp_path, capsys):
    folder = unpack(name, tmp_path)
    before = contents(folder)
    status = curtains_hep.status(folder)
    assert (status.state, status.release, status.problems) == ("finished", "0.1.0", ())
    assert status.steps and {step.state for step in status.steps} == {"done"}

    result = repeat(name, folder)
    assert "already finished by release 0.1.0" in capsys.readouterr().err
    assert holds(result.model_dump(mode="json"), json.loads((folder / "results.json").read_text()))
    assert curtains_hep.resume(folder, workers=0) == result == curtains_hep.load(folder)
    assert "0.1.0" in (folder / "report.html").read_text("utf-8")
    assert before.items() <= contents(folder).items()
    with pytest.raises(RunError, match="seed is 7 there and 8 here"):
        repeat(name, folder, seed=8)


def test_a_finished_scan_still_scores_events(tmp_path):
    folder = unpack("scan", tmp_path)
    trained, events = (
        curtains_hep.TrainedScan(folder),
        curtains_hep.Events.from_arrays(RunFolder(folder).mapped("events")),
    )
    tails = list(trained.tails(events).values())
    np.testing.assert_allclose(tails, np.load(tmp_path / "tails.npy"), atol=1e-6)


def test_a_finished_study_is_not_extended_with_another_method(tmp_path):
    with pytest.raises(RunError, match="--redo"):
        repeat("limits", unpack("limits", tmp_path), draws=4)


@pytest.mark.parametrize("name", CALLS)
def test_an_unfinished_folder_goes_on_from_its_plan_with_new_steps(name, tmp_path):
    folder = unpack(name, tmp_path)
    for path in (folder / "results.json", folder / "activity.json", max(folder.glob("steps/**/*.npz"))):
        path.unlink()
    old = contents(folder / "steps")
    status = curtains_hep.status(folder)
    assert status.state == "stopped" and "redone" in status.problems[0]
    assert "done" not in {step.state for step in status.steps}

    moved = (tmp_path / "events.parquet").rename(tmp_path / "elsewhere")
    result = curtains_hep.resume(folder, workers=0)
    assert contents(folder / "release-0.1.0" / "steps") == old
    assert not set(contents(folder / "steps").values()) & set(old.values())
    status = curtains_hep.status(folder)
    assert (status.state, status.release) == ("finished", curtains_hep.__version__)
    if name in ("scan", "blind"):
        assert {window.status for window in result.windows} == {"analysed" if name == "scan" else "blinded"}

    moved.rename(tmp_path / "events.parquet")
    steps = contents(folder / "steps")
    repeat(name, folder, plan_only=True)
    assert contents(folder / "steps") == steps


def test_a_command_without_windows_still_means_those_of_its_folder(tmp_path):
    folder = unpack("planned", tmp_path)
    for _ in range(2):
        curtains_hep.scan(
            tmp_path / "events.parquet", features=["mj1", "delta_mj"], out=folder, plan_only=True
        )
        stored = RunFolder(folder)
        assert not stored.manifest.outdated and len(stored.config.scan_windows()) == 15


def test_unblinding_a_finished_folder_takes_the_flag_and_keeps_the_blind_results_apart(tmp_path):
    folder = unpack("blind", tmp_path)
    blind = (folder / "results.json").read_bytes()
    with pytest.raises(RunError, match="--unblind"):
        repeat("scan", folder)
    repeat("scan", folder, unblind=True, plan_only=True)
    assert (folder / "release-0.1.0" / "results.json").read_bytes() == blind
    assert not (folder / "steps").exists() and not (folder / "results.json").exists()
    assert [(item.low, item.high) for item in RunFolder(folder).unblindings] == [(3400, 3600)]
