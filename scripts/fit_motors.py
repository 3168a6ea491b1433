"""The same as `shappy fit_motors`."""

import sys

from shappy_lab.cli import main

if __name__ == "__main__":
    sys.exit(main(["fit_motors", *sys.argv[1:]]))
