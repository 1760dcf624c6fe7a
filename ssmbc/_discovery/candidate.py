"""A group of rows that was weighed as a new class."""

from typing import NamedTuple

from ssmbc._typing import Ints

GROUNDS = (
    "gap",  # it lacks labels
    "uneven",  # it lacks labels, but those are no random sample, so the features must support it too
    "claimed",  # it lacks labels, but the few rows that were labeled of some class are like its own
    "slice",  # it lacks labels, but it and its nearest class together are one normal distribution
    "apart",  # a valley parts it from every other class
    "batch",  # it passed, but a known class may lie as far off in another batch
    "group",  # it passed, but its groups may lie as far off, and be unlabeled, by chance
    "one_group",  # it is the rows of one group
    "shape",  # with the classes beside it, it is no single population
    "bic",  # the BIC wants it, in a model that asks no more
    "component",  # a Gaussian mixture has a component for it, and it did not pass the test
    "whole",  # it is the only class
    "asked",  # n_classes wanted it
    "capped",  # it passed, but max_new_classes left no room
)


class Candidate(NamedTuple):
    """Its rows, the chance of such a group if there is no new class, and the ground for that.

    One that is not accepted is a lead: it may be a class, and a few labels would settle it."""

    rows: Ints
    p_value: float
    ground: str
    accepted: bool = False
