"""Runs on a real HTCondor pool, on loopback."""

import json
import os
import signal
import socket
import ssl
import stat
import subprocess
from pathlib import Path

import pytest
from distributed import Client, Security

from tests.cli.helpers import COMMAND, SEARCH, numbers, stored, until

pytestmark = [
    pytest.mark.condor,
    pytest.mark.skipif("CONDOR_PREFIX" not in os.environ, reason="CONDOR_PREFIX does not name an HTCondor"),
]

SCRIPT = Path(__file__).parents[2] / ".ci" / "personal-condor.sh"


class Pool:
    """Commands, run as the pool's user in that user's home."""

    def __init__(self, public):
        self.path, self.home, self.public = public / "pool", public / "pool" / "home", public

    def run(self, *command, status=0):
        arguments = [SCRIPT, "run", self.path, "env", f"PYTHONPATH={self.public}", *map(str, command)]
        done = subprocess.run(arguments, capture_output=True, text=True, timeout=600)
        printed = done.stdout + done.stderr
        assert done.returncode == status and "Traceback" not in printed, printed
        return printed

    def jobs(self):
        return self.run("condor_q", "-af", "ClusterId").split()

    def copy(self, planned, name):
        self.run("cp", "-r", planned, name)
        return self.home / name

    def site(self, name, **settings):
        (self.public / name).write_text(json.dumps({"base": "local"} | settings))
        return self.public / name


@pytest.fixture(scope="module")
def condor(public):
    pool = Pool(public)
    subprocess.run([SCRIPT, "start", pool.path], check=True)
    yield pool
    subprocess.run([SCRIPT, "stop", pool.path], check=True)


@pytest.fixture
def pool(condor):
    """The pool, whose queue each test must leave empty."""
    yield condor
    left = condor.jobs()
    for folder in condor.home.glob("*/grid"):
        if left or (folder / "keys").exists():
            condor.run(COMMAND, "cancel", folder.parent)
    assert not left


def driver_of(folder):
    return json.loads((folder / "activity.json").read_text())["pid"]


def require_keys(address):
    """The scheduler admits no client without TLS, without a certificate, or with one of its own."""
    host, port = address.removeprefix("tls://").split(":")
    with pytest.raises(OSError):
        Client(f"tcp://{host}:{port}", timeout=1)
    stranger = Security.temporary().get_connection_args("client")["ssl_context"]
    for context in (ssl.create_default_context(), stranger):
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        with (
            pytest.raises((ssl.SSLError, ConnectionError)),
            context.wrap_socket(socket.create_connection((host, int(port)), timeout=30)) as connection,
        ):
            if not connection.recv(1):
                raise ConnectionResetError


def test_evictions_a_removal_and_a_killed_driver_change_no_number(pool, planned, reference):
    out, gate = pool.copy(planned, "stormy"), pool.home / "gate"
    pool.run("mkdir", gate)
    site = pool.site("gated.yaml", environment={"GATE": str(gate)}, worker_ports="20000:20100", gpus=1)
    printed = pool.run(
        COMMAND, "submit", "--grid", "--site", site, pool.public / "events.parquet", "--out", out, *SEARCH
    )
    assert f"curtains-hep status {out}" in printed
    assert "Another driver" in pool.run(COMMAND, "resume", out, "--grid", status=1)

    until(lambda: (gate / "attempt-1").exists() and len(stored(out)) == 3)
    log = (out / "grid" / "driver.log").read_text()
    require_keys(next(word for word in log.split() if word.startswith("tls://127.0.0.1:")).rstrip("."))
    key = out / "grid" / "keys" / "tls.key"
    assert (stat.S_IMODE(key.stat().st_mode), stat.S_IMODE(key.parent.stat().st_mode)) == (0o600, 0o700)
    ads = pool.run("condor_q", "-long")
    assert "RequestGPUs = 1" in ads and key.read_text().splitlines()[1] not in ads + log

    # Each attempt's number comes from the checkpoint of the one before.
    for attempt, blow in enumerate(["condor_vacate_job"] * 5 + ["condor_rm"], start=2):
        pool.run(blow, "-all")
        until((gate / f"attempt-{attempt}").exists)
    until(lambda: json.loads((out / "activity.json").read_text())["running"])
    before = stored(out)
    os.kill(driver_of(out), signal.SIGKILL)
    until(lambda: not pool.jobs())

    (gate / "open").touch()
    pool.run(COMMAND, "resume", out, "--grid", "--wait")
    assert before.items() < stored(out).items()
    assert numbers(out) == reference
    assert not key.exists()


def test_a_driver_as_a_job_in_an_awkward_folder_gives_the_same_numbers(pool, planned, reference):
    out = pool.copy(planned, """a "run", it's $(ClusterId) $(touch x)""")
    site = pool.site("job.yaml", driver="job")
    assert "3400–3600" in pool.run(COMMAND, "resume", out, "--site", site, "--wait")
    assert numbers(out) == reference
    assert "scan finished" in pool.run(COMMAND, "status", out)


def test_a_study_runs_as_at_lxplus_with_spooled_jobs_and_a_driver_that_is_a_service(pool):
    """Three scripts stand in for systemd. Like it, they start the driver without the caller's environment."""
    stand_ins = {
        "loginctl": 'echo "$@" > "$HOME/loginctl"',
        "systemd-run": 'while [ "${1#-}" != "$1" ]; do shift; done; env -i setsid "$@" >/dev/null 2>&1 &',
        "systemctl": "true",
    }
    for name, script in stand_ins.items():
        (pool.path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (pool.path / "bin" / name).chmod(0o755)
    local = {"host": "127.0.0.1", "scheduler_ports": "20200:20300", "poll_seconds": 1, "disk_gb": 0.1}
    site = pool.site("cern.yaml", base="lxplus", workers=1, submit={"MY.SendCredential": False}, **local)
    study = ["calibrate", "--mode", "tail", "--experiments", 4, "--events", 2000, "--classifier", "bdt"]
    assert "The driver is the service" in pool.run(COMMAND, *study, "--out", "null", "--site", site)
    assert (pool.home / "loginctl").read_text() == "enable-linger\n"
    ads = until(lambda: pool.run("condor_q", "-long").strip())
    assert "IsDaskWorker = true" in ads and "RequestGPUs = 1" not in ads
    until(lambda: json.loads((pool.home / "null" / "activity.json").read_text())["finished"])
    assert "calibrate finished" in until(lambda: _settled(pool.run(COMMAND, "status", "null")))
    assert (pool.home / "null" / "report.html").exists()


def _settled(status):
    return "running" not in status and status


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"python": "/no $(where)/python"}, "/no $(where)/python: not found"),
        ({"setup": ["echo no such module >&2", "exit 1"], "submit_arguments": ["-spool"]}, "no such module"),
        ({"requirements": "a &&& b"}, "condor_submit failed"),
        ({"submit": {"hold": True}}, "is held: submitted on hold"),
    ],
    ids=["python", "spooled", "refused", "held"],
)
def test_workers_that_cannot_start_say_why(pool, planned, settings, message, request):
    out = pool.copy(planned, request.node.callspec.id)
    printed = pool.run(
        COMMAND, "resume", out, "--site", pool.site("bad.yaml", **settings), "--wait", status=1
    )
    assert message in printed.partition("Error: The workers cannot start.")[2]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"memory_gb": 9000}, "none has 9000 GB of memory"),
        (
            {"gpus": 1, "requirements": 'TARGET.OpSys == "VMS"'},
            "and a GPU has the requirements",
        ),
    ],
    ids=["memory", "requirements"],
)
def test_a_request_that_no_machine_matches_is_refused_at_once(pool, planned, settings, message, request):
    out, site = pool.copy(planned, f"unmatched-{request.node.callspec.id}"), pool.site("no.yaml", **settings)
    assert message in pool.run(COMMAND, "resume", out, "--site", site, status=1)
    assert not (out / "grid").exists()


def test_status_cancel_and_the_lease_of_queued_jobs(pool, planned):
    out = pool.copy(planned, "queued")
    site = pool.site("queued.yaml", requirements="False", check_pool=False, lease_seconds=8, workers=1)
    other = pool.run("condor_submit", "-terse", "executable=/bin/true", "hold=true", "-queue", "1").split(
        "."
    )[0]
    pool.run(COMMAND, "resume", out, "--site", site)
    (held,) = until(lambda: set(pool.jobs()) - {other})
    pool.run("condor_hold", held, "-reason", "over [b]quota")
    until(lambda: len(pool.jobs()) == 3)
    status = pool.run(COMMAND, "status", out)
    assert f"Job {held}.0 is held: over [b]quota" in status and "idle" in status

    assert "jobs removed: 0" in pool.run(COMMAND, "cancel", pool.copy(out, "duplicate"))
    assert "The driver has stopped; jobs removed: 2" in pool.run(COMMAND, "cancel", out)
    assert pool.jobs() == [other]
    pool.run("condor_rm", other)

    pool.run(COMMAND, "resume", out, "--grid")
    until(pool.jobs)
    os.kill(driver_of(out), signal.SIGKILL)
    until(lambda: not pool.jobs())
