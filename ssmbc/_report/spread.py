"""The finding that a label may be the parent of others."""

from collections.abc import Hashable, Mapping, Sequence

from ssmbc._report.table import MAX_LISTED_NAMES, list_names

MOST_TOLD = 3  # labels whose children the sentence lists


def describe_spread(spread: Mapping[Hashable, Sequence[Hashable]]) -> list[str]:
    """A paragraph on the labels whose rows are spread over these other classes, or none if there is no such label."""
    if not spread:
        return []
    parents = list(spread)
    told, untold = parents[:MOST_TOLD], parents[MOST_TOLD:]
    clauses = [f"The rows labeled {told[0]} are spread over {_list_children(spread[told[0]])}"]
    clauses += [f"those labeled {parent} over {_list_children(spread[parent])}" for parent in told[1:]]
    if untold:
        clauses.append(f"those labeled {list_names(untold)} over other classes")
    entries = [f"{parent!r}: {_quote_children(spread[parent])}" for parent in told] + ["..."] * bool(untold)
    condition = "that label is their parent" if len(parents) == 1 else "those labels are their parents"
    return [f"{'; '.join(clauses)}. If {condition}, say so with hierarchy={{{', '.join(entries)}}}."]


def _list_children(children: Sequence[Hashable]) -> str:
    if len(children) > MAX_LISTED_NAMES:
        return list_names(children)
    return f"{list_names(children[:-1])} and {children[-1]}"


def _quote_children(children: Sequence[Hashable]) -> str:
    quoted = [repr(child) for child in children[:MAX_LISTED_NAMES]] + ["..."] * (len(children) > MAX_LISTED_NAMES)
    return f"[{', '.join(quoted)}]"
