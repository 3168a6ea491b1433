"""The same as `shappy list_envs`."""

import sys

from shappy_lab.cli import main

if __name__ == "__main__":
    sys.exit(main(["list_envs", *sys.argv[1:]]))
