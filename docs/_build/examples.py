"""Run a page's Python blocks in order, and set each one's output and figures below it."""

import contextlib
import io
import re
import tempfile
import textwrap
import traceback
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from mkdocs.exceptions import PluginError

FENCE = re.compile(r"^(?P<indent> *)```python\n(?P<code>.*?)^(?P=indent)```$", re.MULTILINE | re.DOTALL)
SCRATCH = tempfile.TemporaryDirectory()  # one for the whole build, since joblib's workers outlive a page


def run_examples(markdown: str, source: Path, folded: bool) -> tuple[str, dict[str, bytes]]:
    """The page with its output, which is behind a click if ``folded``, and its figures as PNG by file name."""
    names = {"__name__": "__main__", "__file__": str(source)}
    figures: dict[str, bytes] = {}

    def expand(block: re.Match) -> str:
        code, shown = textwrap.dedent(block["code"]), []
        try:
            printed = _execute(code, names)
        except (Exception, SystemExit) as error:
            raise PluginError(f"An example in {source.name} fails:\n\n{code}\n{traceback.format_exc()}") from error
        if printed:
            output = f"```text\n{printed}\n```"
            shown.append(f'??? example "Output"\n\n{textwrap.indent(output, "    ")}' if folded else output)
        for png in _take_figures():
            name = f"{source.stem}-{len(figures) + 1}.png"
            figures[name] = png
            shown.append(f"![The figure that the code above draws]({name})")
        return "\n\n".join([block[0], *(textwrap.indent(part, block["indent"]) for part in shown)])

    return FENCE.sub(expand, markdown), figures


def _execute(code: str, names: dict[str, object]) -> str:
    plt.switch_backend("agg")
    with (
        contextlib.chdir(SCRATCH.name),
        contextlib.redirect_stdout(io.StringIO()) as printed,
        pd.option_context("display.width", 100, "display.max_columns", 20),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "FigureCanvasAgg is non-interactive")
        exec(compile(code, "<example>", "exec"), names)
    return printed.getvalue().rstrip()


def _take_figures() -> list[bytes]:
    images = []
    for number in plt.get_fignums():
        plt.figure(number).savefig(image := io.BytesIO(), format="png", dpi=90)
        images.append(image.getvalue())
    plt.close("all")
    return images
