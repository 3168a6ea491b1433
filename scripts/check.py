"""The same as `shappy check`."""

import sys

from shappy_lab.cli import main

if __name__ == "__main__":
    sys.exit(main(["check", *sys.argv[1:]]))
