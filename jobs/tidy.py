"""`spark-submit jobs/tidy.py` takes the arguments of `mammospark tidy`."""

import sys

from mammospark.cli import main

if __name__ == "__main__":
    sys.exit(main(["tidy", *sys.argv[1:]]))
