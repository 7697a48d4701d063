"""`spark-submit jobs/status.py` takes the arguments of `mammospark status`."""

import sys

from mammospark.cli import main

if __name__ == "__main__":
    sys.exit(main(["status", *sys.argv[1:]]))
