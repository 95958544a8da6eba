"""What a run read and which method it ran, in words that a paper can take over."""

from __future__ import annotations

from curtains_hep.pages.content import Row, Section, Table, listed
from curtains_hep.runs.manifest import Manifest

__all__ = ["inputs_section", "method_paragraphs"]

_CURTAINS = "arXiv:2203.09470"
_MOST_FILES = 20
_ROLES = {"events": "Data", "background": "Extra background", "validation": "Validation region"}
_STUDIES = {
    "scan": [
        "A bump hunt without any cut runs beside the search, and the global significance counts both in "
        "every window.",
        "Each excess is cross-examined, and its peak is then fitted with zfit (arXiv:1910.13429).",
    ],
    "limits": [
        "Limits are set with the CLs method (J. Phys. G 28 (2002) 2693), from trials in which signal is "
        "injected and both models are retrained.",
    ],
}
_NOT_F4F = "By default, curtains-f4f is a polynomial flow, and not the published Flows for Flows."


def method_paragraphs(manifest: Manifest) -> list[str]:
    """The method, and then what to cite. Both come from what the run stored, so no plugin is imported."""
    config, release = manifest.config, manifest.release
    sentences = [
        f"These results were made with curtains-hep {release}, preset {config.preset}, seed {config.seed}.",
        f"It searches in {config.input.mass}, with the features {listed(config.features)}.",
        "In each window, a generator makes a template of the background, and a classifier is trained to tell "
        f"the data from it. With {config.folds} folds, no event is scored by a model that trained on it.",
        *_models(manifest),
        *_tests(manifest),
    ]
    references = [
        _CURTAINS,
        *(item for model in manifest.models.values() for item in model.references),
    ]
    # A model may cite the same paper by its title.
    references = references[1:] if any(_CURTAINS in item for item in references[1:]) else references
    return [
        " ".join(sentences),
        f"Please cite curtains-hep {release}; {'; '.join(dict.fromkeys(references))}.",
    ]


def inputs_section(manifest: Manifest) -> Section:
    """Each sample with its files, and the checksums of what was read from them."""
    sources, rows = manifest.sources, []
    for role, files in sources.files.items():
        more = [f"and {len(files) - _MOST_FILES:,} more, listed in run.json"] * (len(files) > _MOST_FILES)
        rows.append(
            Row([_ROLES.get(role, role[0].upper() + role[1:]), "\n".join([*files[:_MOST_FILES], *more])])
        )
    if sources.simulated:
        arguments = ", ".join(f"{name} = {value}" for name, value in sources.simulated.items())
        rows.append(Row(["Data", f"The built-in simulator, with {arguments}"]))
    if sources.in_memory:
        rows.append(Row(["From Python", "Events in memory"]))
    sums = "; ".join(f"{role} {digest[:12]}" for role, digest in manifest.checksums.items())
    caption = f"Checksums of the events as they were read: {sums}." if sums else ""
    if not rows:
        return Section("Inputs", "This run read no file.")
    return Section("Inputs", tables=[Table(["Sample", "Source"], rows, caption, labels=2)])


def _models(manifest: Manifest) -> list[str]:
    if manifest.models:
        return [
            f"The {model.kind} is “{name}”. {model.method}".strip() for name, model in manifest.models.items()
        ]
    # Release 0.1.0 stored only the names.
    names = list(manifest.options) or [manifest.config.generator, manifest.config.classifier]
    return [f"The models are {listed(names)}.", *([_NOT_F4F] if "curtains-f4f" in names else [])]


def _tests(manifest: Manifest) -> list[str]:
    if manifest.outdated:
        return ["The events that pass each cut on the score are counted against a fit to the side-bands."]
    shared = [
        "The features are ranked and treated so that they do not reveal the mass, and the classifier sees "
        f"them {'as normal scores' if manifest.config.decorrelate else 'in their own units'}.",
        "Events are weighted by their scores, and tested for a peak over a background that is smooth "
        "in the mass.",
        "Up to 3σ the significance comes from the folds, and beyond that only from tests whose p-value "
        "is bounded by a proof.",
    ]
    return shared + _STUDIES.get(manifest.kind, [])
