"""The same as `shappy draw_terrain`."""

import sys

from shappy_lab.cli import main

if __name__ == "__main__":
    sys.exit(main(["draw_terrain", *sys.argv[1:]]))
