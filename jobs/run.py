"""`spark-submit jobs/run.py` takes the arguments of `mammospark run`."""

import sys

from mammospark.cli import main

if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
