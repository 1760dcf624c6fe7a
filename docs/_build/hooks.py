"""MkDocs hooks: add the pages that live outside docs/, run every page's examples, and point links at the site.

Links are written to work in the repository. One to a vignette's script or to the README leads to its page here.
"""

import os
import posixpath
import re
from pathlib import Path

from examples import FENCE, run_examples
from mkdocs.structure.files import File
from scripts import script_to_markdown

ROOT = Path(__file__).resolve().parents[2]
LINK = re.compile(r"(?P<text>\[[^\[\]]*\])\((?P<path>[^():#\s]+)(?P<anchor>#[^()\s]*)?\)")
NO_DATA = """!!! note
    This page's examples read the Patch-seq cells, so they run only if `SSMBC_DATA` names a folder. Files that it lacks
    are downloaded.
"""


def outside_docs() -> dict[str, Path]:
    """The site's files that are not in docs/, each with its source."""
    sources = {"index.md": ROOT / "README.md"}
    sources |= {path.name: path for path in ROOT.glob("*.md") if path.name != "README.md"}
    sources |= {f"vignettes/{path.stem}.md": path for path in ROOT.glob("vignettes/*.py")}
    return sources | {f"vignettes/{path.name}": path for path in ROOT.glob("vignettes/*.csv")}


def on_files(files, config):
    for uri, source in outside_docs().items():
        if source.suffix == ".py":
            text = f"{script_to_markdown(source.read_text('utf-8'))}\n\nThis page is `vignettes/{source.name}`.\n"
            files.append(File.generated(config, uri, content=text))
        else:
            files.append(File.generated(config, uri, abs_src_path=str(source)))
    return files


def on_page_markdown(markdown, page, config, files):
    uri = page.file.src_uri
    source = outside_docs().get(uri, ROOT / "docs" / uri)
    markdown = relink(markdown, source, uri)
    if not os.environ.get("SSMBC_DATA") and any("fetch_patchseq" in code["code"] for code in FENCE.finditer(markdown)):
        return markdown.replace("\n\n", f"\n\n{NO_DATA}\n", 1)
    markdown, figures = run_examples(markdown, source, folded=source.suffix != ".py")
    for name, png in figures.items():
        files.append(File.generated(config, posixpath.join(posixpath.dirname(uri), name), content=png))
    return markdown


def relink(markdown: str, source: Path, uri: str) -> str:
    """Rewrite the relative links. One to a file that the site lacks becomes text, and a broken one is left to fail."""
    uris = {path: name for name, path in outside_docs().items()}

    def rewrite(link: re.Match) -> str:
        target = (source.parent / link["path"]).resolve()
        if not target.exists():
            return link[0]
        if target.is_file() and target.is_relative_to(ROOT / "docs"):
            uris[target] = target.relative_to(ROOT / "docs").as_posix()
        if target not in uris:
            return link["text"][1:-1]
        return f"{link['text']}({posixpath.relpath(uris[target], posixpath.dirname(uri) or '.')}{link['anchor'] or ''})"

    return LINK.sub(rewrite, markdown)
