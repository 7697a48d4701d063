"""`spark-submit jobs/demo.py` takes the arguments of `mammospark demo`."""

import sys

from mammospark.cli import main

if __name__ == "__main__":
    sys.exit(main(["demo", *sys.argv[1:]]))
