"""The same as `shappy train`."""

import sys

from shappy_lab.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
