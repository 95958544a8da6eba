"""The check itself has to be tested without a GPU: `cpu:0` takes every path that is not the CPU's own."""

import numpy as np
import pytest
import torch

from curtains_hep.models import selfcheck
from curtains_hep.models.contract import cases
from curtains_hep.models.generators import drift


@pytest.fixture
def only(monkeypatch):
    return lambda work: monkeypatch.setattr(selfcheck, "_WORK", {work: selfcheck._WORK[work]})


def test_a_sound_device_passes(device):
    assert selfcheck.device_fault("cpu:0" if device == "cpu" else device) is None


def test_other_rounding_is_no_fault(monkeypatch):
    rng = np.random.default_rng(0)
    for name in ("steady", "turning"):
        exact = getattr(cases, name)
        monkeypatch.setattr(
            cases, name, lambda *given, exact=exact: rng.normal(1, 1e-5, (len(given[0]), 1)) * exact(*given)
        )
    assert [selfcheck.device_fault("cpu:0") for _ in range(3)] == [None] * 3


def test_a_device_that_cannot_compute_is_named(only):
    only("a fit of the polynomial flow")
    assert "a fit of the polynomial flow fails on the GPU: " in selfcheck.device_fault("meta")


@pytest.mark.parametrize("wrong", [lambda x: 1.5 * x, lambda x: x * torch.nan])
def test_a_device_that_computes_wrongly_is_named(only, monkeypatch, wrong):
    only("a fit of the polynomial flow")
    read = drift._numpy
    monkeypatch.setattr(drift, "_numpy", lambda x: read(wrong(x) if torch.is_tensor(x) else x))
    assert "a fit of the polynomial flow" in selfcheck.device_fault("cpu:0")


@pytest.mark.parametrize(
    ("available", "capability", "fault"),
    [
        (False, None, "torch finds no GPU"),
        (True, (7, 0), "the V100 has compute capability 7.0, and this torch needs 7.5"),
        (True, (7, 5), None),
        (True, (12, 0), None),
    ],
)
def test_a_missing_or_old_gpu_is_named_before_any_work(monkeypatch, available, capability, fault):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "sm_100", "compute_120"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "V100")
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(selfcheck, "_WORK", {})
    assert selfcheck.gpu_fault.__wrapped__() == fault
