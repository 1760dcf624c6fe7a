"""The warning of a fit that reached its limit, and a way to withhold it that leaves the warning filters alone."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ssmbc.exceptions import ConvergenceWarning

_is_inner = ContextVar("is_inner", default=False)


def warn_unconverged(message: str) -> None:
    """Warn whoever called the estimator's ``fit``, unless that is a part of a larger job."""
    if not _is_inner.get():
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


@contextmanager
def inner_fits() -> Iterator[None]:
    """Withhold ``warn_unconverged`` on this thread, for a job that reads ``converged_`` and reports once."""
    token = _is_inner.set(True)
    try:
        yield
    finally:
        _is_inner.reset(token)
