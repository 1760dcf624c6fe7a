"""Run the command, and turn whatever stops it into one line and a status."""

import sys
import warnings
from collections.abc import Sequence

from ssmbc._api.command.arguments import make_parser
from ssmbc._api.command.messages import in_flags

INTERRUPTED = 130  # as a shell reports Ctrl-C


def main(argv: Sequence[str] | None = None) -> int:
    """The exit status of ``ssmbc`` with these arguments."""
    args = make_parser().parse_args(argv)
    usual_format = warnings.formatwarning
    warnings.formatwarning = lambda message, *_, **__: f"ssmbc: warning: {in_flags(str(message))}\n"
    try:
        from ssmbc._api.command.actions import fit_table, predict_table

        {"fit": fit_table, "predict": predict_table}[args.action](args)
    except KeyboardInterrupt:
        return INTERRUPTED
    except (ValueError, OSError, MemoryError) as error:
        print(f"ssmbc: error: {in_flags(str(error) or type(error).__name__)}", file=sys.stderr)
        return 1
    finally:
        warnings.formatwarning = usual_format
    return 0
