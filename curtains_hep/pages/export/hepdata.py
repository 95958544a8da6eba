"""Tables as a HEPData submission."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from io import StringIO
from math import isfinite
from typing import Any

from ruamel.yaml import YAML

from curtains_hep.config.style import StyleOptions
from curtains_hep.pages.data import Bins, Column, DataTable, Value

__all__ = ["to_hepdata"]

_ABSENT = "-"
# HEPData refuses a name that it could take for a range of numbers, as a signal's "3500-500" is.
_LIKE_A_RANGE = re.compile(r"[-+\d.eE\s]+-[-+\d.eE\s]+")


def to_hepdata(tables: Sequence[DataTable], comment: str, style: StyleOptions) -> dict[str, str]:
    """The files of a submission, by name.

    Args:
        tables: those without rows are left out.
        comment: the text about the whole record.
        style: its luminosity and energy, if given, qualify each table.
    """
    energy = [round(1000 * style.sqrt_s, 6)] if style.sqrt_s else []
    qualifiers = [{"name": "SQRT(S)", "units": "GeV", "value": value} for value in energy]
    if style.luminosity:
        qualifiers.append({"name": "LUMINOSITY", "units": "fb^-1", "value": style.luminosity})
    keywords = [{"name": "phrases", "values": ["Resonance search", "Anomaly detection"]}]
    documents: list[Mapping[str, Any]] = [{"comment": _text(comment)}]
    files = {}
    for table in filter(len, tables):
        file = f"{table.name}.yaml"
        documents.append(
            {
                "name": table.name,
                "description": _text(table.description),
                "keywords": keywords + ([{"name": "cmenergies", "values": energy}] if energy else []),
                "data_file": file,
            }
        )
        content = {
            "independent_variables": [_independent(key) for key in table.keys],
            "dependent_variables": [
                _dependent(column) | {"qualifiers": qualifiers} for column in table.values
            ],
        }
        files[file] = _dump([content])
    return files | {"submission.yaml": _dump(documents)}


def _independent(key: Column | Bins) -> dict[str, Any]:
    values: list[dict[str, Any]]
    if isinstance(key, Bins):
        values = [{"low": float(low), "high": float(high)} for low, high in key.edges]
    else:
        names = (
            f'"{item}"' if isinstance(item, str) and _LIKE_A_RANGE.fullmatch(item) else item
            for item in key.values
        )
        values = [{"value": _value(name)} for name in names]
    return {"header": _header(key), "values": values}


def _dependent(column: Column) -> dict[str, Any]:
    values = []
    for row, given in enumerate(column.values):
        entry: dict[str, Any] = {"value": _value(given)}
        if not isinstance(entry["value"], str) and (errors := _errors(column, row, entry["value"])):
            entry["errors"] = errors
        values.append(entry)
    return {"header": _header(column), "values": values}


def _errors(column: Column, row: int, value: float) -> list[dict[str, Any]]:
    """HEPData refuses errors of zero, so they are left out like missing ones."""
    errors: list[dict[str, Any]] = []
    if column.errors is not None and (error := column.errors[row]) and isfinite(error):
        errors.append({"symerror": float(error)})
    for name, edges in column.bands.items():
        minus, plus = (
            float(edge - value) if edge is not None and isfinite(edge) else "" for edge in edges[row]
        )
        if minus or plus:
            errors.append({"asymerror": {"minus": minus, "plus": plus}, "label": _text(name)})
    return errors


def _header(column: Column | Bins) -> dict[str, str]:
    return {"name": _text(column.title)} | ({"units": _text(column.unit)} if column.unit else {})


def _value(value: Value) -> float | str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str):
        return _text(value) or _ABSENT
    if value is None or not isfinite(value):
        return _ABSENT
    return value if isinstance(value, int) else float(value)


def _text(text: str) -> str:
    """HEPData typesets what stands between dollar signs."""
    return text.replace("$", r"\$")


def _dump(documents: Sequence[Mapping[str, Any]]) -> str:
    yaml, text = YAML(typ="safe", pure=True), StringIO()
    # HEPData reads YAML 1.1, in which a bare "no" is a boolean and 1e-05 is text.
    yaml.version = (1, 1)
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.representer.ignore_aliases = lambda data: True
    yaml.dump_all(documents, text)
    return text.getvalue()
