import re
import shutil
import subprocess
import sys
from pathlib import Path

from exprlake.stats import jit
from tests.builders import write

CALLER = """
from inner import inner
from jit import kernel

@kernel
def outer():
    return inner()

print(outer(), sum(outer.stats.cache_hits.values()))
"""


def test_a_kernel_is_cached_until_one_that_it_calls_changes(tmp_path):
    def value_and_hits():
        return subprocess.run([sys.executable, "-B", caller], capture_output=True, text=True, check=True).stdout.split()

    shutil.copy(jit.__file__, tmp_path)
    caller, inner = (
        write(tmp_path / "outer.py", CALLER),
        "from jit import kernel\n@kernel\ndef inner():\n    return {}\n",
    )
    write(tmp_path / "inner.py", inner.format(1))
    assert [value_and_hits(), value_and_hits()] == [["1", "0"], ["1", "1"]]
    write(tmp_path / "inner.py", inner.format(2))
    assert value_and_hits() == ["2", "0"]


def test_only_one_module_imports_the_private_interfaces_of_numba_and_llvm():
    private = re.compile(r"(?m)^\s*(from|import) (llvmlite|numba\.)|\b_nrt\b")
    package = Path(jit.__file__).parents[1]
    users = [path.relative_to(package).as_posix() for path in package.rglob("*.py") if private.search(path.read_text())]
    assert users == ["stats/jit.py"]
