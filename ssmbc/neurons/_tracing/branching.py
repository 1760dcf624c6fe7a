"""How an axon or the dendrites branch."""

import numpy as np
from neurom.morphmath import angle_between_vectors, section_length

from ssmbc._typing import Floats
from ssmbc.neurons._tracing.trees import Branch


def measure_branching(branches: list[Branch]) -> dict[str, float]:
    """The measures of one part's ``branches``, parents first. An axon may grow from a dendrite, and starts there."""
    length = {branch: float(section_length(branch.points)) for branch in branches}
    order, reach, subtree_size = dict.fromkeys(branches, 0), dict(length), dict.fromkeys(branches, 1)
    for branch in branches:
        for child in branch.children:
            order[child] = order[branch] + 1
            reach[child] += reach[branch]
    for branch in reversed(branches):
        subtree_size[branch] += sum(subtree_size[child] for child in branch.children)

    pairs = [branch.children for branch in branches if len(branch.children) == 2]
    sizes = [(subtree_size[left], subtree_size[right]) for left, right in pairs]
    lengths = [value for value in length.values() if value > 0]
    straight = sum(float(np.linalg.norm(_chord(branch))) for branch in branches)
    return {
        "length": sum(lengths),
        "n_stems": len(branches) - sum(len(branch.children) for branch in branches),
        "n_branch_points": sum(bool(branch.children) for branch in branches),
        "n_tips": sum(branch.is_tip for branch in branches),
        "max_branch_order": max(order.values()),
        "max_path_length": max(reach.values()),
        "branch_length": _mean(lengths),
        "branch_length_sd": float(np.std(lengths)),
        "terminal_length": _mean([length[branch] for branch in branches if branch.is_tip]),
        "tortuosity": sum(lengths) / straight if straight else np.nan,
        "local_angle": _mean_angle([(_first_step(left), _first_step(right)) for left, right in pairs]),
        "remote_angle": _mean_angle([(_chord(left), _chord(right)) for left, right in pairs]),
        "asymmetry": _mean([abs(left - right) / (left + right) for left, right in sizes]),
    }


def _chord(branch: Branch) -> Floats:
    return branch.points[-1, :3] - branch.points[0, :3]


def _first_step(branch: Branch) -> Floats:
    """From the branch's start to the next point that lies elsewhere."""
    offsets = branch.points[:, :3] - branch.points[0, :3]
    return offsets[offsets.any(axis=1).argmax()]


def _mean_angle(pairs: list[tuple[Floats, Floats]]) -> float:
    """In degrees, over the pairs in which both vectors have a direction."""
    return np.degrees(_mean([angle_between_vectors(a, b) for a, b in pairs if a.any() and b.any()]))


def _mean(values: list[float]) -> float:
    return float(np.mean(values, dtype=float)) if values else np.nan
