"""`spark-submit jobs/train.py` takes the arguments of `mammospark train`."""

import sys

from mammospark.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
