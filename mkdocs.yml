site_name: Tollens
site_description: Train neural networks with first-order rules, and test what they learned.
strict: true
use_directory_urls: false  # so that the site also opens from the disk
extra_css: [style.css]

theme:
  name: readthedocs
  highlightjs: false

nav:
  - Tour: index.md
  - Learning with rules:
      - Rules and logics: rules.md
      - Training: training.md
      - Guarantees: guarantees.md
      - Tables: tables.md
      - Gallery: gallery.md
      - Coming from LTNtorch or LYRICS: migrating.md
  - What networks learn:
      - Formulas: formulas.md
      - Studies and clusters: studies.md
      - The paper's results: paper.md
      - Audit, extract, mine: discovery.md
      - Networks, audited: what-networks-learn.md
  - API:
      - Theories: api/theories.md
      - Guarantees and tables: api/guarantees.md
      - Formulas: api/formulas.md
      - Studies and discovery: api/studies.md
  - Reference:
      - Benchmarks: benchmarks.md
      - The benchmark matrix: matrix.md
      - Limits: limits.md
      - Data: data.md
      - Changelog: changelog.md
  - For contributors:
      - Contributing: contributing.md
      - Architecture: architecture.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - toc: {permalink: true, toc_depth: 3}
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - pymdownx.snippets: {check_paths: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options: {warn_missing_types: false}
            docstring_section_style: list
            heading_level: 3
            line_length: 80
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
