"""A run's closing table, for the terminal."""

from __future__ import annotations

from io import StringIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from curtains_hep.pages import content

__all__ = ["print_summary", "summary_text"]

_ANY_WIDTH = 10_000
_STYLES = {"plain": "", "notable": "bold", "warning": "yellow"}


def print_summary(summary: content.Summary, console: Console | None = None) -> None:
    """Print the table of any kind of run, and under it the outcome."""
    console = console or Console()
    table = _table(summary.table)
    # A table that is too wide runs over the edge, since squeezing it would break its numbers.
    table.width = console.measure(table, options=console.options.update_width(_ANY_WIDTH)).maximum
    console.print(table, crop=False)
    paragraphs = {
        "dim": [summary.table.caption, *summary.notes, ""],
        "bold": [summary.headline],
        "": summary.findings,
        "yellow": summary.warnings,
    }
    for style, sentences in paragraphs.items():
        for sentence in sentences:
            # Text, unlike a string, is never read as markup. A log stays searchable without hard breaks.
            console.print(Text(sentence, style), soft_wrap=not console.is_terminal)


def summary_text(summary: content.Summary) -> str:
    """What :func:`print_summary` prints, without colours or line breaks inside a sentence."""
    text = StringIO()
    print_summary(summary, Console(file=text, force_terminal=False, force_jupyter=False))
    return text.getvalue().rstrip()


def _table(table: content.Table) -> Table:
    drawn = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for index, header in enumerate(table.headers):
        drawn.add_column(Text(header), justify="left" if index < table.labels else "right")
    for row in table.rows:
        # A terminal's cells cannot span columns, so a remark is cut to its first clause.
        cells = [*row.cells, row.remark.partition(":")[0]] if row.remark else row.cells
        drawn.add_row(*map(Text, cells), style=_STYLES[row.tone])
    return drawn
