"""The same as `shappy evaluate`."""

import sys

from shappy_lab.cli import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
