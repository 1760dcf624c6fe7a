"""Would a method find a hidden class in this table? Hide labels and classes, fit, and score against the truth."""

from ssmbc._evaluate.evaluation import Evaluation
from ssmbc._evaluate.run import evaluate

__all__ = ["Evaluation", "evaluate"]
