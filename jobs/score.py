"""`spark-submit jobs/score.py` takes the arguments of `mammospark score`."""

import sys

from mammospark.cli import main

if __name__ == "__main__":
    sys.exit(main(["score", *sys.argv[1:]]))
