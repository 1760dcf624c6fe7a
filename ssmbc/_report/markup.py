"""A summary as HTML or LaTeX. statsmodels escapes no HTML and only some LaTeX, so both are written here."""

from collections.abc import Sequence
from html import escape

from ssmbc._report.table import Grid

HTML_ALIGNS = {"l": "left", "r": "right"}
# These classes keep a notebook's MathJax from reading a "$" in a label as math.
HTML_CLASSES = "ssmbc-summary tex2jax_ignore mathjax_ignore"

LATEX_ESCAPES = str.maketrans(
    {
        **{letter: "\\" + letter for letter in "#$%&_{}"},
        **{letter: "{" + letter + "}" for letter in "[]*"},  # They would be arguments of the \\ before them.
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def render_html(grids: list[Grid], notes: list[str]) -> str:
    """One ``div`` that holds the tables and the notes."""
    lines = [f'<div class="{HTML_CLASSES}">']
    for grid in grids:
        lines += ['<table class="simpletable">', f"<caption>{escape(grid.title)}</caption>"]
        if grid.header:
            lines.append(f"<thead>{_html_row('th', grid.header, grid.aligns)}</thead>")
        lines += ["<tbody>", *(_html_row("td", row, grid.aligns) for row in grid.rows), "</tbody>", "</table>"]
        lines += [f"<p>{escape(text)}</p>" for text in grid.note.splitlines()]
    return "\n".join([*lines, *(f"<p>{escape(note)}</p>" for note in notes), "</div>"])


def _html_row(tag: str, cells: Sequence[str], aligns: list[str]) -> str:
    tagged = (
        f'<{tag} style="text-align: {HTML_ALIGNS[align]}">{escape(cell)}</{tag}>'
        for cell, align in zip(cells, aligns, strict=True)
    )
    return f"<tr>{''.join(tagged)}</tr>"


def render_latex(grids: list[Grid], notes: list[str]) -> str:
    """A centered ``tabular`` for each table, and a paragraph for each note."""
    lines = []
    for grid in grids:
        lines += [r"\begin{center}", rf"\textbf{{{grid.title.translate(LATEX_ESCAPES)}}}\par\nopagebreak\smallskip"]
        lines += [rf"\begin{{tabular}}{{{''.join(grid.aligns)}}}", r"\hline"]
        if grid.header:
            lines += [_latex_row(grid.header), r"\hline"]
        lines += [*map(_latex_row, grid.rows), r"\hline", r"\end{tabular}", r"\end{center}"]
        lines += map(_latex_note, grid.note.splitlines())
    return "\n".join([*lines, *map(_latex_note, notes)])


def _latex_row(cells: Sequence[str]) -> str:
    return " & ".join(cell.translate(LATEX_ESCAPES) for cell in cells) + r" \\"


def _latex_note(note: str) -> str:
    return rf"{{\noindent\footnotesize {note.translate(LATEX_ESCAPES)}\par}}"
