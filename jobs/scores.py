"""spark-submit jobs/scores.py --lake LAKE [options]"""

import sys

from exprlake.cli import main

main(["scores", *sys.argv[1:]])
