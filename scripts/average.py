"""The same as `shappy average`."""

import sys

from shappy_lab.cli import main

if __name__ == "__main__":
    sys.exit(main(["average", *sys.argv[1:]]))
