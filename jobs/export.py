"""`spark-submit jobs/export.py` takes the arguments of `mammospark export`."""

import sys

from mammospark.cli import main

if __name__ == "__main__":
    sys.exit(main(["export", *sys.argv[1:]]))
