"""spark-submit jobs/validate.py --lake LAKE [options]"""

import sys

from exprlake.cli import main

main(["validate", *sys.argv[1:]])
