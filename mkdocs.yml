site_name: clcluster
site_description: Clustering on any vendor's GPU, or a CPU, through OpenCL
use_directory_urls: false  # so that the built site also opens from a folder
exclude_docs: |
  *.py
  *.pyc
hooks:
  - docs/hooks.py
watch:
  - clcluster

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            inherited_members: true
            merge_init_into_class: true
            members_order: source
            filters:
              - "!^_"
              # Methods of public classes that only other parts of the package call.
              - "!^(find_row_names|from_stored|misfit|place|require_.*|row_table|scaled_like|status_table|stored|without_metaclusters)$"
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - install.md
  - Tutorials:
      - tutorials/cytometry.md
      - tutorials/fcs-file.md
      - tutorials/scikit-learn.md
      - tutorials/genes.md
      - tutorials/pyopencl.md
  - Guides:
      - guides/kmeans.md
      - guides/mixtures.md
      - guides/som.md
      - guides/meanshift.md
      - guides/neighbors.md
      - guides/umap.md
      - guides/rbm.md
      - guides/networks.md
      - guides/sssim.md
      - guides/files.md
      - guides/fcs.md
      - guides/studies.md
      - guides/gating.md
      - guides/populations.md
      - guides/workflow.md
      - guides/pictures.md
      - guides/models.md
      - guides/devices.md
      - guides/scaling.md
      - guides/embedding.md
  - Reference:
      - API:
          - reference/api/index.md
          - reference/api/estimators.md
          - reference/api/functions.md
          - reference/api/workflow.md
          - reference/api/io.md
          - reference/api/plot.md
          - reference/api/units.md
      - reference/command.md
      - reference/formats.md
      - reference/model-format.md
      - reference/methods.md
      - reference/limits.md
      - reference/hardware.md
      - reference/performance.md
      - reference/accuracy.md
      - reference/equivalence.md
      - CHANGELOG.md
  - For contributors:
      - CONTRIBUTING.md
      - contributing/architecture.md
      - contributing/kernels.md
      - contributing/tile-product.md
      - contributing/self-check.md
      - contributing/portability.md
