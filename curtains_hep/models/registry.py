"""Finds generators and classifiers by name. A plugin is imported only when it is asked for."""

from __future__ import annotations

import inspect
import pkgutil
import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path
from types import NoneType
from typing import Any, Literal, TypeVar, get_args

from curtains_hep.config import Config, Options, validate
from curtains_hep.errors import ConfigError, PluginError, suggest
from curtains_hep.models.classifiers import scikit
from curtains_hep.models.contract import Classifier, Generator, Plugin

__all__ = [
    "Kind",
    "OptionInfo",
    "PluginInfo",
    "check_class",
    "check_extra_samples",
    "check_models",
    "create",
    "describe",
    "extra_samples",
    "is_importable",
    "load",
    "names",
    "plugins",
    "register_classifier",
    "register_generator",
    "resolve_options",
]

Kind = Literal["generator", "classifier"]
Model = TypeVar("Model", bound=type[Plugin])

_BASES: dict[Kind, type] = {"generator": Generator, "classifier": Classifier}
_decorated: dict[Kind, dict[str, type[Plugin]]] = {"generator": {}, "classifier": {}}


@dataclass(frozen=True)
class OptionInfo:
    """One option of a plugin, with its value in the ``fast`` preset (``default``) and in ``paper``."""

    name: str
    type: str
    default: Any
    paper: Any
    description: str


@dataclass(frozen=True)
class PluginInfo:
    """One plugin. ``source`` is the package that provides it; ``error`` says why it cannot be used."""

    kind: Kind
    name: str
    source: str
    summary: str = ""
    needs: tuple[str, ...] = ()
    options: tuple[OptionInfo, ...] = ()
    error: str | None = None
    extra_samples: tuple[str, ...] = ()


def register_generator(name: str) -> Callable[[Model], Model]:
    """A class decorator that makes a :class:`Generator` known in this process.

    Args:
        name: what ``generator`` calls it in a configuration.
    """
    return _decorator("generator", name)


def register_classifier(name: str) -> Callable[[Model], Model]:
    """A class decorator that makes a :class:`Classifier` known in this process.

    Args:
        name: what ``classifier`` calls it in a configuration.
    """
    return _decorator("classifier", name)


def names(kind: Kind) -> list[str]:
    """The registered names, found without importing any plugin."""
    return sorted(_installed(kind).names | _decorated[kind].keys())


def load(kind: Kind, name: str) -> type[Any]:
    """The class behind a registered name or an import path.

    For the path of a scikit-learn classifier this is the adapter, whose options carry the path.
    """
    found = _find(kind, name)
    if kind == "classifier" and _is_scikit(found):
        return scikit.Scikit
    return check_class(kind, name, found)


def resolve_options(kind: Kind, name: str, config: Config) -> Options:
    """A model's options: its defaults, then the preset's, then those under its name in ``config.options``."""
    given = config.options.get(name, {})
    found = _find(kind, name)
    if kind == "classifier" and _is_scikit(found):
        return scikit.scikit_options(found, given, f"options.{name}")
    model = check_class(kind, name, found)
    given = {key: value for key, value in given.items() if not _left_blank(model.Options, key, value)}
    return validate(model.Options, {**model.presets.get(config.preset, {}), **given}, f"options.{name}")


def create(kind: Kind, name: str, config: Config) -> Any:
    """An unfitted model with the options that ``config`` gives it."""
    return load(kind, name)(resolve_options(kind, name, config))


def describe(kind: Kind, name: str, config: Config) -> dict[str, Any]:
    """What a report says of a model, as plain values: its ``description`` and its ``references``."""
    model = create(kind, name, config)
    return {"description": str(model.describe()), "references": [str(item) for item in model.references]}


def extra_samples(config: Config) -> tuple[str, ...]:
    """The names of the extra samples that the chosen generator and classifier ask for."""
    asked = (name for kind in _BASES for name in load(kind, getattr(config, kind)).extra_samples)
    return tuple(dict.fromkeys(asked))


def check_extra_samples(config: Config, given: Collection[str]) -> None:
    """Refuse a run that lacks an extra sample that the chosen generator or classifier asks for."""
    for kind in _BASES:
        for name in load(kind, getattr(config, kind)).extra_samples:
            if name not in given:
                raise ConfigError(
                    f"The {kind} {getattr(config, kind)!r} needs an extra sample named {name!r}: "
                    f"give it with --sample {name}=FILE."
                )


def check_models(config: Config) -> None:
    """Check the chosen models' names, that they fit together, and all of ``config.options``."""
    generator = create("generator", config.generator, config)
    classifier = create("classifier", config.classifier, config)
    if lacking := sorted({"latent", "density"}.intersection(classifier.needs) - generator.offers()):
        raise ConfigError(
            f"The classifier {config.classifier!r} needs a generator that offers {lacking[0]!r}, "
            f"and {config.generator!r} does not. 'cathode-local' does."
        )
    if generator.classify_latent and "latent" not in generator.offers():
        raise PluginError(
            f"The generator {config.generator!r} sets classify_latent, but defines no latent()."
        )
    for name in config.options:
        if name not in (config.generator, config.classifier):
            resolve_options(_kind_of(name), name, config)


def check_class(kind: Kind, name: str, found: object) -> type[Any]:
    """Raise a :class:`PluginError` unless ``found`` is a whole and well-declared model of this kind."""
    base: Any = _BASES[kind]
    if not (isinstance(found, type) and issubclass(found, base)):
        raise PluginError(f"The {kind} {name!r} is not a subclass of curtains_hep.{base.__name__}.")
    model: Any = found
    if inspect.isabstract(model):
        raise PluginError(f"The {kind} {name!r} lacks {', '.join(sorted(model.__abstractmethods__))}.")
    if not (isinstance(model.Options, type) and issubclass(model.Options, Options)):
        raise PluginError(f"The Options of the {kind} {name!r} must be a subclass of curtains_hep.Options.")
    if not (
        isinstance(model.presets, Mapping) and all(isinstance(one, Mapping) for one in model.presets.values())
    ):
        raise PluginError(f"The {kind} {name!r} has presets that do not map a preset's name to its options.")
    for attribute in ("needs", "extra_samples", "references"):
        declared = getattr(model, attribute)
        if not isinstance(declared, tuple | list | set | frozenset) or {*map(type, declared)} - {str}:
            raise PluginError(f"The {attribute} of the {kind} {name!r} must be a tuple or a set of strings.")
    if unknown := sorted(set(model.needs).difference(base.possible_needs)):
        raise PluginError(
            f"The {kind} {name!r} needs {unknown[0]!r}, which is unknown. "
            f"{suggest(unknown[0], base.possible_needs)} Name a further sample of events in extra_samples."
        )
    return model


def is_importable(kind: Kind, name: str) -> bool:
    """Whether another process would find the model under this name."""
    return not name.startswith("__main__") if _is_path(name) else name in _installed(kind).names


def plugins() -> list[PluginInfo]:
    """Every registered plugin, the broken ones included.

    Examples:
        >>> "bdt" in [plugin.name for plugin in plugins()]
        True
    """
    return [_plugin_info(kind, name) for kind in _BASES for name in names(kind)]


def _left_blank(options: type[Options], key: str, value: Any) -> bool:
    """A null keeps the default, unless the option gives it a meaning."""
    field = options.model_fields.get(key)
    return (
        value is None
        and field is not None
        and not (field.annotation is Any or NoneType in get_args(field.annotation))
    )


def _installed(kind: Kind) -> EntryPoints:
    """The entry points. Reading them is slow, so it is repeated only once a package has come or gone."""
    folders = (Path(item) for item in sys.path)
    return _read_entry_points(
        kind, tuple((path, path.stat().st_mtime_ns) for path in folders if path.exists())
    )


@lru_cache(maxsize=2)
def _read_entry_points(kind: Kind, folder_times: object) -> EntryPoints:
    return entry_points(group=f"curtains_hep.{kind}s")


def _path(model: type) -> str:
    return f"{model.__module__}:{model.__qualname__}"


def _is_path(name: str) -> bool:
    return ":" in name or "." in name


def _providers(kind: Kind, name: str) -> dict[str, str]:
    """The import path of each class that claims ``name``, and where the claim comes from."""
    claims = {_path(model): "decorator" for known, model in _decorated[kind].items() if known == name}
    for entry in _installed(kind).select(name=name):
        claims[f"{entry.module}:{entry.attr or ''}"] = entry.dist.name if entry.dist else entry.module
    return claims


def _clash(kind: Kind, name: str, claims: dict[str, str]) -> PluginError:
    rivals = " and ".join(f"{path} ({source})" for path, source in sorted(claims.items()))
    return PluginError(f"The {kind} name {name!r} is claimed by {rivals}. Rename or uninstall one of them.")


def _decorator(kind: Kind, name: str) -> Callable[[Model], Model]:
    if not isinstance(name, str) or not name or _is_path(name):
        raise PluginError(f'Give the {kind} a name without "." or ":", as in @register_{kind}("my-model").')

    def register(model: Model) -> Model:
        check_class(kind, name, model)
        # A notebook cell that is run again defines a new class at the same path, which is no clash.
        claims = _providers(kind, name) | {_path(model): "decorator"}
        if len(claims) > 1:
            raise _clash(kind, name, claims)
        _decorated[kind][name] = model
        return model

    return register


def _find(kind: Kind, name: str) -> object:
    claims = _providers(kind, name)
    if len(claims) > 1:
        raise _clash(kind, name, claims)
    if name in _decorated[kind]:
        return _decorated[kind][name]
    if not claims and not _is_path(name):
        raise ConfigError(f"Unknown {kind} {name!r}. {suggest(name, names(kind))}")
    return _import(kind, name, next(iter(claims), name))


def _import(kind: str, name: str, path: str) -> object:
    if ".__main__" in path:
        raise ConfigError(f"The {kind} {name!r} names a package's command, which importing would run.")
    try:
        return pkgutil.resolve_name(path)
    except (Exception, SystemExit) as error:
        raise PluginError(f"Cannot load the {kind} {name!r}: {type(error).__name__}: {error}") from error


def _is_scikit(found: object) -> bool:
    """Judged by the names of its bases, which spares every other model the import of scikit-learn."""
    bases = (
        set(map(_path, found.__mro__)) if isinstance(found, type) and not issubclass(found, Plugin) else set()
    )
    return bases >= {"sklearn.base:BaseEstimator", "sklearn.base:ClassifierMixin"}


def _kind_of(name: str) -> Kind:
    for kind in _BASES:
        if name in names(kind):
            return kind
    if not _is_path(name):
        known = names("generator") + names("classifier")
        raise ConfigError(f"Unknown model {name!r} under 'options'. {suggest(name, known)}")
    found = _import("model", name, name)
    return "generator" if isinstance(found, type) and issubclass(found, Generator) else "classifier"


def _plugin_info(kind: Kind, name: str) -> PluginInfo:
    source = ", ".join(_providers(kind, name).values())
    try:
        model = load(kind, name)
    except PluginError as error:
        return PluginInfo(kind, name, source, error=str(error))
    options = []
    for key, field in model.Options.model_fields.items():
        default = None if field.is_required() else field.get_default(call_default_factory=True)
        paper = model.presets.get("paper", {}).get(key, default)
        annotation = inspect.formatannotation(field.annotation)
        options.append(OptionInfo(key, annotation, default, paper, field.description or ""))
    summary = inspect.cleandoc(model.__doc__ or "").partition("\n")[0]
    needs, samples = tuple(sorted(model.needs)), tuple(model.extra_samples)
    return PluginInfo(kind, name, source, summary, needs, tuple(options), extra_samples=samples)
