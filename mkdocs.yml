site_name: stieltjes
theme:
  name: material
  font: false
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - Worked questions:
      - functionals.md
      - overfitting.md
      - check-a-formula.md
      - digits.md
      - extending.md
  - Topics:
      - real-data.md
      - empirical.md
      - residues.md
      - command-line.md
      - pictures.md
      - cluster.md
  - Background:
      - mathematics.md
      - accuracy.md
      - limits.md
      - benchmarks.md
      - survey.md
      - architecture.md
  - reference.md
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.arithmatex:
      generic: true
extra_javascript:
  - https://cdn.jsdelivr.net/npm/mathjax@3/es5/tex-mml-chtml.js
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            docstring_options:
              warnings: false
