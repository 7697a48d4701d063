"""`spark-submit jobs/compare.py` takes the arguments of `mammospark compare`."""

import sys

from mammospark.cli import main

if __name__ == "__main__":
    sys.exit(main(["compare", *sys.argv[1:]]))
