"""A MkDocs hook that adds the stored notebooks to the site, with their pictures."""

from __future__ import annotations

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from nbconvert import MarkdownExporter

NOTEBOOKS = sorted(Path(__file__).parents[1].glob("vignettes/*.ipynb"))


def on_config(config: MkDocsConfig) -> None:
    config.nav.insert(1, {"Vignettes": [f"vignettes/{path.stem}.md" for path in NOTEBOOKS]})


def on_files(files: Files, config: MkDocsConfig) -> None:
    for path in NOTEBOOKS:
        text, resources = MarkdownExporter().from_filename(str(path), {"unique_key": path.stem})
        for name, content in {f"{path.stem}.md": text, **resources["outputs"]}.items():
            files.append(File.generated(config, f"vignettes/{name}", content=content))
