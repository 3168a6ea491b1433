"""`python -m shappy_lab`, which `torchrun -m` needs."""

import sys

from shappy_lab.cli import main

if __name__ == "__main__":
    sys.exit(main())
