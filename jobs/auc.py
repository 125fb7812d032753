"""spark-submit jobs/auc.py --lake LAKE [options]"""

import sys

from exprlake.cli import main

main(["auc", *sys.argv[1:]])
