"""The same as `shappy export`."""

import sys

from shappy_lab.cli import main

if __name__ == "__main__":
    sys.exit(main(["export", *sys.argv[1:]]))
