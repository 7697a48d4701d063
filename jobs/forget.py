"""`spark-submit jobs/forget.py` takes the arguments of `mammospark forget`."""

import sys

from mammospark.cli import main

if __name__ == "__main__":
    sys.exit(main(["forget", *sys.argv[1:]]))
