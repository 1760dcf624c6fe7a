"""Timing beside a peer, for the speed benchmarks."""

import signal
import time
import tracemalloc
from collections.abc import Callable
from itertools import pairwise


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest wall time of ``repeats`` calls, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def cpu_time(work: Callable[[], object]) -> float:
    """The least CPU time of three calls, in seconds."""
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def peak_memory(work: Callable[[], object]) -> int:
    """The most bytes that one call holds at a time, beyond what was held before it."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def longest_wait(work: Callable[[], object]) -> float:
    """The most seconds for which a signal, such as Ctrl-C, would go unseen during one call. It needs a Unix."""
    seen = [time.perf_counter()]
    previous = signal.signal(signal.SIGALRM, lambda *_: seen.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    try:
        work()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    return max(later - earlier for earlier, later in pairwise([*seen, time.perf_counter()]))


def report(work: str, ours: float, peer: float, target: str) -> None:
    """Print one Markdown table row: both times, how many times faster ours is, and the target."""
    print(f"| {work} | {ours:.4g} s | {peer:.4g} s | {peer / ours:.3g}× | {target} |", flush=True)
