site_name: crowdsets
site_description: True labels, honest probabilities and annotator quality from tick-box answers

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

nav:
  - index.md
  - tutorial.ipynb
  - command.md
  - review.md
  - Answers: [reading.md, annotations.md, agreement.md]
  - Labels: [estimators.md, gold.md, models-and-rules.md, defaults.md, pipelines.md, saving.md]
  - Decisions: [decisions.md, plots.md]
  - Scale: [speed.md, distributed.md]
  - Background: [candidate-model.md, multilabel-models.md, papers.md, sets.md, datasets.md]
  - contributing.md
  - API reference:
      - api/estimators.md
      - api/annotations.md
      - api/io.md
      - api/metrics.md
      - api/plot.md
      - api/datasets.md
      - api/distributed.md
      - api/custom.md

validation:
  nav:
    not_found: info
  links:
    anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.snippets: { check_paths: true }
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocs-jupyter: { include: ["*.ipynb"], include_source: true, cache: false }
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            docstring_section_style: list
            force_inspection: true # some docstrings are completed on import
            filters: ["!^_"]
            inherited_members: true
            show_bases: false
            show_root_heading: true
            show_source: false
