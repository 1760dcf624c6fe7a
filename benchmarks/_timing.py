"""Timing beside a peer, for the speed benchmarks."""

import time
import tracemalloc
from collections.abc import Callable


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest wall time of ``repeats`` calls, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_memory(work: Callable[[], object]) -> int:
    """The most bytes that one call holds at a time, beyond what was held before it."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def report(work: str, ours: float, peer: float, target: str) -> None:
    """Print one Markdown table row: both times, how many times faster ours is, and the target."""
    print(f"| {work} | {ours:.4g} s | {peer:.4g} s | {peer / ours:.3g}× | {target} |", flush=True)
