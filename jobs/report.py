"""`spark-submit jobs/report.py` takes the arguments of `mammospark report`."""

import sys

from mammospark.cli import main

if __name__ == "__main__":
    sys.exit(main(["report", *sys.argv[1:]]))
