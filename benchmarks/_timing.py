"""Timing beside a peer, for the speed benchmarks."""

import time
from collections.abc import Callable


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest wall time of ``repeats`` calls, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def report(work: str, ours: float, peer: float, target: str) -> None:
    """Print one Markdown table row: both times, how many times faster ours is, and the target."""
    print(f"| {work} | {ours:.4g} s | {peer:.4g} s | {peer / ours:.3g}× | {target} |", flush=True)
