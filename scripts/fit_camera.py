"""The same as `shappy fit_camera`."""

import sys

from shappy_lab.cli import main

if __name__ == "__main__":
    sys.exit(main(["fit_camera", *sys.argv[1:]]))
