"""A fingerprint of a plugin's code, so that a run never mixes the steps of two versions of it."""

from __future__ import annotations

import ast
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from pydantic import BaseModel

from curtains_hep.errors import PluginError

__all__ = ["fingerprint", "is_installed"]

# Each of the user's modules as it was first seen: its spec, which a reload replaces, and its text.
_first_seen: dict[str, tuple[object, str]] = {}


def is_installed(module: ModuleType) -> bool:
    """Whether it is part of Python or of an installed package, and not a file that the user works on."""
    path = Path(vars(module).get("__file__") or "")
    in_packages = bool({"site-packages", "dist-packages"} & set(path.parts))
    return in_packages or path.is_relative_to(sysconfig.get_path("stdlib"))


def fingerprint(model: type) -> str:
    """A digest of what defines a model. It is empty for a built-in one, which is part of this release.

    It covers all of an installed plugin's package, or else the plugin's file and the user's files that it
    imports. A script or a notebook holds much else, so of those only what the class refers to counts.
    """
    if _is_ours(model.__module__):
        return ""
    digest, seen = sha256(), set[Any]()
    module = sys.modules.get(model.__module__)
    package = sys.modules.get(model.__module__.partition(".")[0])
    if module and package and is_installed(module):
        files = [file for root in vars(package).get("__path__", ()) for file in Path(root).rglob("*.py")]
        parts: Iterator[str] = map(_text, sorted(files) or [Path(str(module.__file__))])
    else:
        parts = _parts(model, seen)
    for part in parts:
        digest.update(part.encode())
    return digest.hexdigest()[:16]


def _is_ours(name: str) -> bool:
    return name.partition(".")[0] == "curtains_hep"


def _text(file: Path) -> str:
    return file.read_text(encoding="latin-1")


def _source_file(name: str) -> Path | None:
    file = Path(getattr(sys.modules.get(name), "__file__", None) or "")
    return file if name != "__main__" and file.suffix == ".py" and file.is_file() else None


def _parts(value: Any, seen: set[Any]) -> Iterator[str]:
    """Texts that change when the behaviour of ``value`` may."""
    if isinstance(value, ModuleType):
        yield from _module_parts(value.__name__, seen)
    elif isinstance(value, type | FunctionType):
        if value not in seen:
            seen.add(value)
            yield from _definition_parts(value, seen)
    elif isinstance(value, classmethod | staticmethod | property):
        yield from _parts(value.fget if isinstance(value, property) else value.__func__, seen)
    elif isinstance(value, CodeType):
        yield from _parts((value.co_code, value.co_names, value.co_consts), seen)
    elif isinstance(value, set | frozenset):
        yield repr(sorted(map(repr, value)))
    elif isinstance(value, tuple | list | dict) and id(value) not in seen:
        inside = seen | {id(value)}
        for item in value.items() if isinstance(value, dict) else value:
            yield from _parts(item, inside)
        seen |= {item for item in inside if not isinstance(item, int)}
    elif isinstance(value, np.ndarray):
        yield sha256(value.tobytes()).hexdigest()
    elif isinstance(value, int | float | str | bytes | np.generic | None):
        yield repr(value)


def _definition_parts(value: type | FunctionType, seen: set[Any]) -> Iterator[str]:
    name = value.__module__ or ""
    module = sys.modules.get(name)
    if _is_ours(name) or name == "builtins" or (name != "__main__" and module and is_installed(module)):
        yield value.__qualname__
    elif _source_file(name) and "<locals>" not in value.__qualname__:
        yield from _module_parts(name, seen)
    elif isinstance(value, FunctionType):
        used = [value.__globals__.get(item) for item in _names(value.__code__)]
        for cell in value.__closure__ or ():
            with suppress(ValueError):
                used.append(cell.cell_contents)
        if name != "__main__":
            # Outside a script's top level, a list is more likely a log than a setting.
            used = [item for item in used if not isinstance(item, list | dict | set)]
        yield from _parts((value.__code__, value.__defaults__, value.__kwdefaults__, *used), seen)
    elif not issubclass(value, BaseModel):
        # Options are left out: their values are stored beside the fingerprint.
        members = [
            (key, item) for key, item in vars(value).items() if not key.startswith("__") or callable(item)
        ]
        yield from _parts((value.__bases__, members), seen)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def _module_parts(name: str, seen: set[Any]) -> Iterator[str]:
    file = _source_file(name)
    if name in seen or not file or _is_ours(name) or is_installed(module := sys.modules[name]):
        return
    seen.add(name)
    text = _text(file)
    spec, first = _first_seen.get(name, (None, text))
    if spec is module.__spec__ and first != text:
        raise PluginError(
            f"{file} has been edited, and this process still has the old code. "
            "Reload the module with importlib.reload, or start again."
        )
    _first_seen[name] = module.__spec__, text
    yield text
    for node in ast.walk(tree := ast.parse(file.read_bytes())):
        for imported in _imported(node, module):
            # A module that a function imports late may not be loaded yet, and must count all the same.
            if node in tree.body:
                yield from _module_parts(imported, seen)
            elif found := _unloaded_file(imported, file):
                yield _text(found)


def _imported(node: ast.AST, module: ModuleType) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        parent = resolve_name("." * node.level + (node.module or ""), module.__package__)
        return [parent, *(f"{parent}.{alias.name}" for alias in node.names)]
    return []


def _unloaded_file(name: str, beside: Path) -> Path | None:
    files = (root.joinpath(*name.split(".")).with_suffix(".py") for root in beside.parents)
    return next((file for file in files if file.is_file()), None)
