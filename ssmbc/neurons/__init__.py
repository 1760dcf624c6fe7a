"""From traced cells and experts' votes to neuron types."""

from ssmbc.neurons._classification import Classification
from ssmbc.neurons._classify import classify
from ssmbc.neurons._compare import compare
from ssmbc.neurons._comparison import Comparison
from ssmbc.neurons._consensus import consensus, threshold_table, vote_shares
from ssmbc.neurons._discover import discover
from ssmbc.neurons._discovery import Discovery
from ssmbc.neurons._morphometrics import morphometrics
from ssmbc.neurons._parts import assign_parts, relevance_by_part

__all__ = [
    "Classification",
    "Comparison",
    "Discovery",
    "assign_parts",
    "classify",
    "compare",
    "consensus",
    "discover",
    "morphometrics",
    "relevance_by_part",
    "threshold_table",
    "vote_shares",
]
