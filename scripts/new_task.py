"""The same as `shappy new_task`."""

import sys

from shappy_lab.cli import main

if __name__ == "__main__":
    sys.exit(main(["new_task", *sys.argv[1:]]))
