"""spark-submit jobs/prognosis.py --lake LAKE [options]"""

import sys

from exprlake.cli import main

main(["prognosis", *sys.argv[1:]])
