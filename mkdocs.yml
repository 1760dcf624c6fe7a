# Build with: pip install ".[docs]" && mkdocs build
# The build runs every vignette and every Python block, and fails on a broken example, link or anchor.
site_name: ssmbc
site_description: Classify a partly labeled table, find the classes nobody labeled, and see which features set each apart.
strict: true
use_directory_urls: false
exclude_docs: _build/
watch: [README.md, vignettes]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
extra_css: [site.css]

hooks: [docs/_build/hooks.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false

markdown_extensions:
  - admonition
  - pymdownx.details
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

nav:
  - Home: index.md
  - installing.md
  - Vignettes:
      - vignettes/quickstart.md
      - vignettes/from_mclust.md
      - vignettes/from_polca.md
      - vignettes/messy_csv.md
      - vignettes/trust.md
      - vignettes/curating.md
      - vignettes/annotate.md
      - vignettes/counts.md
      - vignettes/choosing_a_method.md
      - vignettes/neurons.md
  - Fitting:
      - formula.md
      - results.md
      - curating.md
      - designs.md
      - counts.md
      - plots.md
      - report.md
      - command.md
      - inference.md
      - saving.md
      - dask.md
  - Methods:
      - models.md
      - new-classes.md
      - latent.md
      - gaussian.md
      - kmf.md
      - mpckm.md
      - clwc.md
  - Workflows and tools:
      - Evaluating methods: evaluate.md
      - neurons.md
      - morphometrics.md
      - selection.md
      - metrics.md
      - datasets.md
  - Measurements:
      - benchmarks.md
      - speed.md
      - thesis.md
      - "Chapter 3: indices": thesis-indices.md
      - "Chapter 4: KMF": thesis-kmf.md
  - Reference:
      - api.md
      - CONTRIBUTING.md
      - CHANGELOG.md
