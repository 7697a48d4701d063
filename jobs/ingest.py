"""`spark-submit jobs/ingest.py` takes the arguments of `mammospark ingest`."""

import sys

from mammospark.cli import main

if __name__ == "__main__":
    sys.exit(main(["ingest", *sys.argv[1:]]))
