"""spark-submit jobs/modulescore.py --lake LAKE [options]"""

import sys

from exprlake.cli import main

main(["modulescore", *sys.argv[1:]])
