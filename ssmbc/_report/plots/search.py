"""The BIC along the mixture's search."""

import pandas as pd

from ssmbc._report.plots.figure import Axes, axes_for, finish
from ssmbc._report.plots.style import GRAY, INK

MOST_TICKS = 20


def plot_search(bic_path: pd.DataFrame, ax: "Axes | None") -> Axes:
    """The BIC and ICL of each step. If some steps saw only a sample, both are divided by the step's rows."""
    ax = axes_for(ax, 5.4, 3.4)
    is_sampled = bic_path["nobs"].nunique() > 1
    path = bic_path.assign(
        **{name: bic_path[name] / (bic_path["nobs"] if is_sampled else 1) for name in ("bic", "icl")}
    )
    for position, (n_rows, steps) in enumerate(path.groupby("nobs")):
        hidden = "_" * position
        ax.plot(steps.index, steps["icl"], "s--", color=GRAY, label=f"{hidden}ICL")
        ax.plot(steps.index, steps["bic"], "o-", color=INK, label=f"{hidden}BIC")
        if n_rows < path["nobs"].max():
            span = steps.index[0] - 0.5, steps.index[-1] + 0.5
            ax.axvspan(*span, color=GRAY, alpha=0.2, linewidth=0, label=f"on a sample of {n_rows:,} rows")
    chosen = path[path["selected"]]
    ax.plot(chosen.index, chosen["bic"], "o", color=INK, markersize=15, fillstyle="none", label="chosen")

    has_mixed_classes = (path["n_components"] != path["n_classes"]).any()
    ticked = path.iloc[:: -(-len(path) // MOST_TICKS)]
    counts = zip(ticked["n_classes"], ticked["n_components"], strict=True)
    ax.set_xticks(
        ticked.index, [f"{classes}\n({parts})" if has_mixed_classes else classes for classes, parts in counts]
    )
    ax.set_xlabel(f"Classes{' (components)' if has_mixed_classes else ''} at each step of the search")
    ax.set_ylabel(f"BIC{' per row' if is_sampled else ''} (lower is better)")
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.margins(0.08)
    ax.legend(frameon=False, fontsize="small", labelspacing=0.9)
    return finish(ax)
