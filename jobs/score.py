"""spark-submit jobs/score.py --lake LAKE [options]"""

import sys

from exprlake.cli import main

main(["score", *sys.argv[1:]])
