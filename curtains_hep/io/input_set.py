"""The inputs of one sample, and what they must agree on: features, kept columns, labels and weights."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Literal

import numpy as np

from curtains_hep.config import Config
from curtains_hep.config.expressions import Expression
from curtains_hep.config.features import optional_features
from curtains_hep.errors import InputError
from curtains_hep.events import Array, Events
from curtains_hep.io.feature_sets import lacking_features, leave_out
from curtains_hep.io.input_file import InputFile
from curtains_hep.io.selection import label_column
from curtains_hep.io.sources import Given, find_sources

__all__ = ["InputSet", "Role"]

logger = logging.getLogger(__name__)

Role = Literal["events", "validation", "signal", "extra"]


class InputSet:
    """Several inputs that make one sample. Each is opened once at the start, so a bad one is found early.

    Args:
        given: the inputs.
        config: the settings.
        role: what the sample is for. ``events`` and ``validation`` are two regions of the main input.

    Attributes:
        sources: every input that was named.
        files: those that have events.
        config: the settings, with the features that the inputs can give.
        left_out: the features of a named set that they cannot give.
    """

    def __init__(self, given: Given, config: Config, role: Role = "events") -> None:
        self.config, self.role, self._main = config, role, role in ("events", "validation")
        self.sources = find_sources(given)
        files = [InputFile.inspect(source, config, role == "validation") for source in self.sources]
        self.files = [file for file in files if file.table.rows]
        empty = [f"{file.source} {file.table.why_empty}" for file in files if not file.table.rows]
        if not self.files:
            raise InputError(f"{empty[0]}{', and no other input has any events' * (len(files) > 1)}.")
        for message in empty if role != "validation" else ():
            logger.warning("%s.", message)

        self.left_out: list[str] = []
        if role == "events" and optional_features(config.features):
            self._leave_out_features()
        self._agree_on_kept()
        self._agree_on_weights()

    def __str__(self) -> str:
        return ", ".join(str(file.source) for file in self.files[:3]) + ", ..." * (len(self.files) > 3)

    @property
    def weighted(self) -> bool:
        """Whether any file's weights count."""
        return any(file.options.weight for file in self.files)

    @property
    def keep(self) -> tuple[str, ...]:
        """The columns that are carried along."""
        return self.files[0].options.keep

    def lacks(self, setting: str) -> bool:
        """Whether no file has any of the columns that the setting, ``weight`` or ``label``, names."""
        return not any(self._provides(file, setting) for file in self.files)

    def do_without(self, setting: str) -> None:
        """Read this sample as if the setting had not been made."""
        for file in self.files:
            if getattr(file.options, setting):
                file.change(**{setting: None})

    def settle_labels(self) -> Array | None:
        """See that all files have labels or none has, and return those that the master key gives."""
        unlabelled = [file for file in self.files if not file.labelled]
        options = self.config.input
        keyed = self._main and options.master_key and options.label is not False
        if keyed and any(not isinstance(file.source.data, Events) for file in unlabelled):
            return _master_key(str(options.master_key), unlabelled)
        if not 0 < len(unlabelled) < len(self.files):
            return None
        if self._main:
            labelled = next(file for file in self.files if file.labelled)
            raise InputError(
                f"{labelled.source} has truth labels, but {unlabelled[0].source} has none. If its events are "
                "all background, set 'input.defaults: {label: 0}'. To use no labels, set input.label "
                "to false."
            )
        # In a signal or an extra sample, such a file is all of the kind that the sample is for.
        for file in unlabelled:
            file.change(label=None, defaults=file.options.defaults | {"label": 0})
        return None

    def _provides(self, file: InputFile, setting: str) -> bool:
        """Whether the file has some of the columns that the setting names, or it names none."""
        text = getattr(self.config.input, setting)
        names = (Expression(text).names if setting == "weight" else [text]) if text else []
        # A converted file has its weights and labels under other names.
        if names and getattr(file.options, setting) != text:
            return file.labelled if setting == "label" else bool(file.options.weight)
        used = [column for name in names for column in file.stored.ingredients(name) or [name]]
        return not used or any(map(file.has, used))

    def _is_signal(self, file: InputFile) -> bool:
        """Whether its first chunk is all labelled 1."""
        if not (label := label_column(file.stored, file.options)):
            return False
        with file.open(self.config) as chunks:
            return bool((next(chunks)[label] == 1).all())

    def _leave_out_features(self) -> None:
        wanted = self.config.features
        lacking: dict[str, InputFile] = {}
        for file in {tuple(file.table.names): file for file in self.files if not file.raw}.values():
            with file.open(self.config) as chunks:
                lacking |= dict.fromkeys(lacking_features(next(chunks), wanted), file)
        features = leave_out(wanted, lacking, next(iter(lacking.values()), self.files[0]).source)
        self.left_out = [name for name in wanted if name not in features]
        self.config = self.config.model_copy(update={"features": features})

    def _agree_on_weights(self) -> None:
        """Let files without weights count as unweighted, if all files with weights are pure signal."""
        weighted = [file for file in self.files if self._provides(file, "weight")]
        if 0 < len(weighted) < len(self.files) and all(map(self._is_signal, weighted)):
            for file in self.files:
                if not self._provides(file, "weight") and not self._is_signal(file):
                    file.change(weight=None)

    def _agree_on_kept(self) -> None:
        """The main input must have the columns of ``input.keep``. Any other is kept if all files have it."""
        required = self.config.input.keep if self._main else ()
        searched = {self.config.input.mass, *self.config.features}
        keep = tuple(
            name
            for name in self.files[0].options.keep
            if name in required or (name not in searched and all(file.has(name) for file in self.files))
        )
        for file in self.files:
            file.change(keep=keep)


def _master_key(path: str, files: list[InputFile]) -> Array:
    try:
        labels = np.array(Path(path).expanduser().read_text(encoding="utf-8-sig").split(), float)
    except OSError as error:
        raise InputError(f"Cannot read the master key {path}: {error.strerror}.") from error
    except ValueError:
        labels = np.array([np.nan])
    if not np.isin(labels, (0, 1)).all():
        raise InputError(f"The master key {path} must be text with a 0 or a 1 on each line.")
    rows = sum(file.count_rows() for file in files)
    if len(labels) != rows:
        raise InputError(
            f"The master key {path} has {len(labels):,} labels, but there are {rows:,} events to label."
        )
    return labels
