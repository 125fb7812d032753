"""spark-submit jobs/project.py --lake LAKE [options]"""

import sys

from exprlake.cli import main

main(["project", *sys.argv[1:]])
