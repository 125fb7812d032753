"""spark-submit jobs/survival.py --lake LAKE [options]"""

import sys

from exprlake.cli import main

main(["survival", *sys.argv[1:]])
