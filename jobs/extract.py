"""`spark-submit jobs/extract.py` takes the arguments of `mammospark extract`."""

import sys

from mammospark.cli import main

if __name__ == "__main__":
    sys.exit(main(["extract", *sys.argv[1:]]))
