"""`spark-submit jobs/retain.py` takes the arguments of `mammospark retain`."""

import sys

from mammospark.cli import main

if __name__ == "__main__":
    sys.exit(main(["retain", *sys.argv[1:]]))
