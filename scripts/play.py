"""The same as `shappy play`."""

import sys

from shappy_lab.cli import main

if __name__ == "__main__":
    sys.exit(main(["play", *sys.argv[1:]]))
