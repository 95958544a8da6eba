"""``DIR/grid``: a run's profile, scripts, keys and logs.

Jobs are submitted from this folder and name its files relatively, so no submit description holds its path.
"""

from __future__ import annotations

import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any

from curtains_hep.atomic import write_text
from curtains_hep.clusters.condor.queue import Queue
from curtains_hep.clusters.condor.site import Site
from curtains_hep.config import validate
from curtains_hep.errors import RunError
from curtains_hep.runs.manifest import FOLDER_FORMAT
from curtains_hep.runs.records import check_format

__all__ = ["CERTIFICATE", "KEY", "GridFolder"]

CERTIFICATE, KEY = "tls.crt", "tls.key"


class GridFolder:
    """The grid's part of the run folder ``run``. It exists once the run has been submitted."""

    def __init__(self, run: Path) -> None:
        self.path = run.resolve() / "grid"
        self.driver_log = self.path / "driver.log"
        self._state_path = self.path / "site.json"

    @property
    def queue(self) -> Queue:
        # The path is part of the tag, so that a copy of the folder does not own the original's jobs.
        return Queue(sha256(self._state()["token"].encode() + os.fsencode(self.path)).hexdigest()[:32])

    @property
    def has_site(self) -> bool:
        return self._state_path.exists()

    def stored_site(self) -> Site | None:
        if not self.has_site:
            return None
        state = self._state()
        # Format 1 stored these defaults as if they had been chosen. They now follow from the run.
        unchosen = {"gpus": 1, "memory_gb": 4}.items() if state["format"] == 1 else ()
        return validate(Site, dict(item for item in state["site"].items() if item not in unchosen), "site")

    def store_site(self, site: Site) -> None:
        if "$$(" in str(self.path) or not str(self.path).isprintable():
            raise RunError(
                "HTCondor cannot work in a folder whose path holds '$$(' or a line break. Move the run."
            )
        token = self._state()["token"] if self.has_site else secrets.token_hex(16)
        state = {"format": FOLDER_FORMAT, "token": token, "site": site.model_dump(mode="json")}
        write_text(self._state_path, json.dumps(state, indent=2))

    def write_script(self, name: str, text: str) -> None:
        write_text(self.path / name, text)
        (self.path / name).chmod(0o755)

    def stage(self, paths: tuple[str, ...]) -> None:
        """Copy what the workers are sent into ``files``, and make room for their logs."""
        files = self.path / "files"
        shutil.rmtree(files, ignore_errors=True)
        files.mkdir()
        for path in map(Path, paths):
            if path.is_dir():
                shutil.copytree(path, files / path.name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
            else:
                shutil.copy(path, files)
        (self.path / "logs").mkdir(exist_ok=True)

    @contextmanager
    def keys(self) -> Iterator[tuple[str, str]]:
        """Yield the paths of a new certificate and key, which only the owner can read, then delete them."""
        from distributed import Security

        made = Security.temporary()
        folder = self.path / "keys"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(mode=0o700)
        try:
            for name, text in {CERTIFICATE: made.tls_ca_file, KEY: made.tls_worker_key}.items():
                (folder / name).touch(mode=0o600)
                (folder / name).write_text(text)
            yield str(folder / CERTIFICATE), str(folder / KEY)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def error_text(self, job: str) -> str:
        """What a worker job that has ended wrote on standard error."""
        file = self.path / "logs" / f"worker-{job}.err"
        return file.read_text(errors="replace") if file.exists() else ""

    def _state(self) -> dict[str, Any]:
        try:
            state = json.loads(self._state_path.read_bytes())
            check_format(state, self._state_path, FOLDER_FORMAT)
        except (KeyError, TypeError, ValueError) as error:
            raise RunError(f"{self._state_path} is damaged ({error}). Delete it.") from error
        return state
