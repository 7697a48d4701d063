"""`spark-submit jobs/calibrate.py` takes the arguments of `mammospark calibrate`."""

import sys

from mammospark.cli import main

if __name__ == "__main__":
    sys.exit(main(["calibrate", *sys.argv[1:]]))
