"""spark-submit jobs/partners.py --lake LAKE [options]"""

import sys

from exprlake.cli import main

main(["partners", *sys.argv[1:]])
