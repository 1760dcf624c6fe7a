"""The object that every ``summary()`` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ssmbc._report.markup import render_html, render_latex
from ssmbc._report.table import Grid, Table, format_value, printable
from ssmbc._report.text import render_text


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """A report that prints as text, shows as HTML in a notebook, and exports to LaTeX.

    Attributes
    ----------
    title : str
    facts : mapping from name to value
        The headline figures. They print under the title in two columns, the first half on the left.
    tables : sequence of Table
        Each keeps its values in ``.frame``. One with no rows does not print.
    notes : sequence of str
        Numbered remarks at the end.
    findings : sequence of str
        The result in plain words, a paragraph each, under the facts.
    """

    title: str
    facts: Mapping[str, object] = field(default_factory=dict)
    tables: Sequence[Table] = ()
    notes: Sequence[str] = ()
    findings: Sequence[str] = ()

    def as_text(self) -> str:
        """Plain text. Very long names are shortened in the middle, where they stay distinct."""
        return render_text(self._grids(), self._numbered_notes())

    def as_html(self) -> str:
        """An HTML fragment, in which labels and column names stay text."""
        return render_html(self._grids(), self._numbered_notes())

    def as_latex(self) -> str:
        """A LaTeX fragment that needs no package, in which labels and column names stay text."""
        return render_latex(self._grids(), self._numbered_notes())

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()

    def _grids(self) -> list[Grid]:
        padding = [""] * (len(self.facts) % 2)
        names = [f"{printable(name)}:" for name in self.facts] + padding
        values = [format_value(value) for value in self.facts.values()] + padding
        half = len(names) // 2
        columns = [names[:half], values[:half], names[half:], values[half:]]
        facts = Grid(printable(self.title), [], columns, [*"lrlr"], "\n".join(map(printable, self.findings)))
        return [facts, *(table.grid() for table in self.tables if len(table.frame))]

    def _numbered_notes(self) -> list[str]:
        return [f"[{number}] {printable(note)}" for number, note in enumerate(self.notes, start=1)]
