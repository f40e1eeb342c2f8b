site_name: neuroabstract
use_directory_urls: false  # so that the built pages open from a folder
exclude_docs: |
  *.py
  /search.js
  __pycache__/
hooks: [docs/hooks.py]
validation:
  anchors: warn
  omitted_files: warn
theme:
  name: readthedocs
  highlightjs: false
  titles_only: true
extra_css: [tables.css]
markdown_extensions:
  - toc: {permalink: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            docstring_section_style: list
            extensions: [docs/hooks.py]
            filters: ["!^_"]
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
nav:
  - index.md
  - idea.md
  - Tutorials:
      - A simulated study: tutorial.md
      - A real cerebellum: cerebellum.md
      - Spikes and M/EEG: time.md
      - The whole geometry: whole.md
  - How to:
      - Bring your own data: inputs.md
      - Fit your own study: glm.md
      - Choose regions: regions.md
      - Keep and share a geometry: geometry.md
      - Compare conditions or groups: comparisons.md
      - Draw and share results: figures.md
      - Work in Python: python.md
      - Measure any torch model: networks.md
  - The two studies:
      - Analyse ds003701: cpro.md
      - Train the C-PRO networks: experiments.md
      - Compare brain and network: hierarchy.md
      - Model semantic learning: gdln.md
      - differences.md
  - Background:
      - methods.md
      - validation.md
      - benchmarks.md
      - peers.md
  - Reference:
      - files.md
      - commands.md
      - api.md
  - contributing.md
