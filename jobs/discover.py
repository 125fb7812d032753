"""spark-submit jobs/discover.py --lake LAKE [options]"""

import sys

from exprlake.cli import main

main(["discover", *sys.argv[1:]])
