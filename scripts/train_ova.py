"""The same command as `distboost train`."""

import sys

from distboost.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
