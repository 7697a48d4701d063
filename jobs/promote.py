"""`spark-submit jobs/promote.py` takes the arguments of `mammospark promote`."""

import sys

from mammospark.cli import main

if __name__ == "__main__":
    sys.exit(main(["promote", *sys.argv[1:]]))
