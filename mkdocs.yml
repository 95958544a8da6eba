site_name: curtains-hep
strict: true
use_directory_urls: false # so that the built site opens from a folder
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}

theme:
  name: material
  font: false # nothing is fetched from elsewhere
  features: [navigation.sections, navigation.footer, content.code.copy]
markdown_extensions: [tables, pymdownx.superfences, {toc: {permalink: true, toc_depth: 3}}]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/hooks.py]
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            filters: ["!^_"]
            # Types are in the annotations, and not repeated in docstrings.
            docstring_options: {warn_missing_types: false}

nav:
  - Home: index.md
  - Tutorials:
      - tutorials/first-search.md
      - tutorials/cms-dimuons.md
      - tutorials/blind-analysis.md
  - How-to:
      - Read your files: inputs.md
      - Use coffea: coffea.md
      - Read the report: report.md
      - Troubleshoot: troubleshooting.md
      - Work in a notebook: notebook.md
      - Test the significances: calibrate.md
      - Set limits: limits.md
      - Export for a paper: export.md
      - Run on the grid: grid.md
      - Compare methods: compare.md
      - Write a plugin: plugins.md
  - Method:
      - method.md
      - statistics.md
      - classifier.md
      - models.md
      - sensitivity.md
      - performance.md
  - Reference:
      - commands.md
      - configuration.md
      - features.md
      - run-folder.md
      - api.md
      - changelog.md
      - contributing.md
