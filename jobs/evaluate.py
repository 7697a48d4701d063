"""`spark-submit jobs/evaluate.py` takes the arguments of `mammospark evaluate`."""

import sys

from mammospark.cli import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
