"""``python -m ssmbc``."""

import sys

from ssmbc._api.command.main import main

if __name__ == "__main__":
    sys.exit(main())
