"""The same as `shappy compare`."""

import sys

from shappy_lab.cli import main

if __name__ == "__main__":
    sys.exit(main(["compare", *sys.argv[1:]]))
