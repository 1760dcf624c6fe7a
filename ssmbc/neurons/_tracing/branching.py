"""How an axon or the dendrites branch, from NeuroM's sections: the stretches between forks and ends."""

import numpy as np
from neurom.core.morphology import Section
from neurom.features import bifurcation
from neurom.features.section import section_end_distance


def measure_branching(sections: list[Section]) -> dict[str, float]:
    """The measures of one part's ``sections``, parents first. An axon may grow from a dendrite, and starts there."""
    length = {section.id: float(section.length) for section in sections}
    children = {section.id: [child for child in section.children if child.id in length] for section in sections}
    order, reach = dict.fromkeys(length, 0), dict(length)
    for parent, below in children.items():
        for child in below:
            order[child.id] = order[parent] + (len(below) > 1)
            reach[child.id] += reach[parent]

    tips = [section.id for section in sections if not section.children]
    in_two = [section for section in sections if len(section.children) == len(children[section.id]) == 2]
    angled = [section for section in in_two if all(section_end_distance(child) > 0 for child in section.children)]
    branches = [value for value in length.values() if value > 0]
    straight = sum(float(section_end_distance(section)) for section in sections)
    return {
        "length": sum(branches),
        "n_stems": len(sections) - sum(map(len, children.values())),
        "n_branch_points": sum(len(below) > 1 for below in children.values()),
        "n_tips": len(tips),
        "max_branch_order": max(order.values()),
        "max_path_length": max(reach.values()),
        "branch_length": _mean(branches),
        "branch_length_sd": float(np.std(branches)),
        "terminal_length": _mean([length[tip] for tip in tips]),
        "tortuosity": sum(branches) / straight if straight else np.nan,
        "local_angle": np.degrees(_mean([bifurcation.local_bifurcation_angle(fork) for fork in angled])),
        "remote_angle": np.degrees(_mean([bifurcation.remote_bifurcation_angle(fork) for fork in angled])),
        "asymmetry": _mean([bifurcation.partition_asymmetry(fork) for fork in in_two]),
    }


def _mean(values: list[float]) -> float:
    return float(np.mean(values, dtype=float)) if values else np.nan
