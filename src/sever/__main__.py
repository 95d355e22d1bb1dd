"""``python -m sever`` is the ``sever`` command."""

import sys

from sever.cli import main

if __name__ == "__main__":
    sys.exit(main())
