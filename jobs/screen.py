"""spark-submit jobs/screen.py --lake LAKE [options]"""

import sys

from exprlake.cli import main

main(["screen", *sys.argv[1:]])
