# The hooks run the tools of the active environment, so they need no download and agree with CI.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix --force-exclude
        language: system
        types_or: [python, pyi]
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: system
        types_or: [python, pyi]
      - id: layers
        name: layers
        entry: lint-imports
        language: system
        files: ^(curtains_hep/|pyproject\.toml$)
        pass_filenames: false
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        files: ^(curtains_hep/|pyproject\.toml$)
        pass_filenames: false
