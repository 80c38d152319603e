"""The same command as `distboost experiments`."""

import sys

from distboost.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["experiments", *sys.argv[1:]]))
