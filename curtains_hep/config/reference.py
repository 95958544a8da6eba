"""The reference page of the configuration, made from its schema.

python -m curtains_hep.config.reference > docs/configuration.md
"""

import json
from collections.abc import Iterator

from pydantic import BaseModel

from curtains_hep.config.schema import Config

__all__ = ["reference_page"]

# The page that explains each section.
_PAGES = {
    "input": "inputs",
    "statistics": "statistics",
    "style": "report",
    "compare": "compare",
    "calibrate": "calibrate",
    "limits": "limits",
}
_INTRODUCTION = """\
# Configuration

<!-- Made by: python -m curtains_hep.config.reference -->

Settings come from a YAML file (`--config`), with flags and `--set KEY=VALUE` over it. In Python they are a
`Config`, a mapping, or keyword arguments. An unknown key or a bad value stops the run before it starts.

```yaml
windows: 3300:3700:400
features: [mj1, delta_mj, tau21_j1, tau21_j2]
cuts: [0.01, 0.001]
classifier: bdt
options:
  bdt: {trees: 40}
```

`curtains-hep plugins` lists each model's options. Limits: a file of 1 MB, 1000 windows, 64 features, 20 cuts.
"""


def reference_page() -> str:
    fast, paper = Config(), Config(preset="paper")
    parts = [_INTRODUCTION, "## The scan\n", *_table(fast, paper)]
    for section, page in _PAGES.items():
        parts.append(f"\n## `{section}`\n\nSee [{page}]({page}.md).\n")
        parts += _table(getattr(fast, section), getattr(paper, section))
    return "\n".join(parts) + "\n"


def _table(fast: BaseModel, paper: BaseModel) -> Iterator[str]:
    yield "| Key | Default | Meaning |\n|---|---|---|"
    for key, field in type(fast).model_fields.items():
        if not (isinstance(fast, Config) and key in _PAGES):
            default, published = (_shown(getattr(settings, key)) for settings in (fast, paper))
            if published != default and key != "preset":
                default += f"; `paper`: {published}"
            meaning = " ".join((field.description or "").split()).replace("|", r"\|")
            yield f"| `{key}` | {default} | {meaning} |"


def _shown(value: object) -> str:
    if isinstance(value, BaseModel):
        value = ":".join(f"{number:g}" for number in value.model_dump(exclude_none=True).values())
    if value in (None, (), {}, ""):
        return ""
    return "`{}`".format(json.dumps(value, ensure_ascii=False).replace('"', ""))


if __name__ == "__main__":
    print(reference_page(), end="")
