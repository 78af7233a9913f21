"""`python -m neuroevo` is the `neuroevo` command."""

import sys

from neuroevo.cli import main

if __name__ == "__main__":
    sys.exit(main())
