"""The same as `shappy benchmark`."""

import sys

from shappy_lab.cli import main

if __name__ == "__main__":
    sys.exit(main(["benchmark", *sys.argv[1:]]))
