"""Run the command, and turn whatever stops it into one line and a status."""

import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

from ssmbc._api.command.arguments import read_arguments
from ssmbc._api.command.messages import in_flags

SIGNALED = 128  # plus the signal's number, as a shell reports it


def main(argv: Sequence[str] | None = None) -> int:
    """The exit status of ``ssmbc`` with these arguments."""
    args = read_arguments(argv)
    usual_format = warnings.formatwarning
    warnings.formatwarning = lambda message, *_, **__: f"ssmbc: warning: {in_flags(str(message))}\n"
    try:
        from ssmbc._api.command.actions import fit_table, predict_table

        with _exiting_on_signals():
            {"fit": fit_table, "predict": predict_table}[args.action](args)
    except KeyboardInterrupt:
        return SIGNALED + signal.SIGINT
    except (ValueError, OSError, MemoryError, ImportError) as error:
        print(f"ssmbc: error: {in_flags(str(error) or type(error).__name__)}", file=sys.stderr)
        return 1
    finally:
        warnings.formatwarning = usual_format
    return 0


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """Inside it, SIGTERM and SIGHUP raise ``SystemExit``, so that unfinished files are removed on the way out."""
    fatal = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
    fatal = [each for each in fatal if signal.getsignal(each) == signal.SIG_DFL]  # nohup ignores SIGHUP

    def handle(handler: Any) -> None:
        for each in fatal:
            signal.signal(each, handler)

    def leave(number: int, _: object) -> NoReturn:
        handle(signal.SIG_IGN)  # a second signal must not cut the removal short
        raise SystemExit(SIGNALED + number)

    handle(leave)
    try:
        yield
    finally:
        handle(signal.SIG_DFL)
