"""A progress bar that shows only on long jobs, and only to someone watching."""

import sys

from tqdm import tqdm

DELAY_SECONDS = 3.0


def progress_bar(enabled: bool, description: str, total: int | None = None, unit: str = "step") -> tqdm:
    """A bar on standard error that appears after a few seconds, if that is a terminal or a notebook."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    hidden = not (enabled and watched)
    return tqdm(total=total, desc=description, unit=unit, delay=DELAY_SECONDS, leave=False, disable=hidden)
