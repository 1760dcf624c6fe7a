"""What the user has decided of the classes, as a table and in plain words."""

from collections.abc import Hashable, Sequence

import pandas as pd

from ssmbc._report.table import Table, list_names

Decisions = Sequence[tuple[Sequence[Hashable], Sequence[Hashable]]]  # the classes before and after each
MOST_TOLD = 4  # the latest, in the findings


def describe_decisions(decisions: Decisions, present: Sequence[Hashable]) -> list[str]:
    """A paragraph on the latest decisions, if there are any, and on a class of theirs that is no longer ``present``."""
    if not decisions:
        return []
    told = [
        f"{_name_kind(before, after)} {list_names(before)} {'as' if len(before) == len(after) else 'into'} "
        f"{list_names(after)}"
        for before, after in decisions[-MOST_TOLD:]
    ]
    earlier = f"After {len(decisions) - MOST_TOLD} more, you" if len(decisions) > MOST_TOLD else "You"
    made: list[Hashable] = []
    for before, after in decisions:
        made = [*(name for name in made if name not in before), *after]
    gone = [name for name in made if name not in present]
    remark = f" Later labels have left no row to {list_names(gone)}." if gone else ""
    return [f"These are the user's decisions, which no test backs. {earlier} {'; '.join(told)}.{remark}"]


def tabulate_decisions(decisions: Decisions) -> Table:
    """One row for each decision, in their order."""
    rows = [[_name_kind(before, after), list_names(before), list_names(after)] for before, after in decisions]
    note = "A class that the user made has no p-value. In a refit, a sample of its rows stands in for its labels."
    return Table(
        "The user's decisions", pd.DataFrame(rows, columns=["Decision", "From", "To"]), note=note, topic="classes"
    )


def _name_kind(before: Sequence[Hashable], after: Sequence[Hashable]) -> str:
    return "merged" if len(before) > 1 else "split" if len(after) > 1 else "named"
