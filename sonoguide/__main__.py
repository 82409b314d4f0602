"""`python -m sonoguide`, which is also how torchrun starts it."""

import sys

from sonoguide.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
