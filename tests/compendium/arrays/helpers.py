from functools import partial

from pandas.testing import assert_frame_equal

from tests.chips import scan

same = partial(assert_frame_equal, check_exact=True)


def quality(lake, study="A"):
    return lake.frame("quality").query("study == @study").set_index("sample")


def dim(seed):
    """An array that barely hybridised: its scale factor is high, and little is present."""
    return scan(seed, shift=-9)
