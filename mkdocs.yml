site_name: rmscal
strict: true
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
extra_css: [site.css]
exclude_docs: "*.py\n__pycache__/"
hooks: [docs/vignette_pages.py]
validation:
  anchors: warn
  omitted_files: warn
markdown_extensions: [attr_list, pymdownx.highlight, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            force_inspection: true  # shared options are written into signatures at import
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: true
            separate_signature: true
            merge_init_into_class: false
            members_order: source
            docstring_section_style: list
            filters: ["!^_", "!printout$", "!^from_plain$"]
nav:
  - index.md
  - Manual:
      - from-r.md
      - differences.md
      - formulas.md
      - methods.md
      - survival.md
      - survival-methods.md
      - any-model.md
      - commands.md
      - evidence.md
      - parity.md
      - speed.md
      - api.md
