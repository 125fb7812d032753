"""The site's folder, where a new report replaces an earlier one only once it is complete."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from exprlake.errors import InputError

MARK = ".exprlake-report"


@contextmanager
def replacing_folder(output: Path) -> Iterator[Path]:
    """Only files that an earlier report listed as its own are replaced."""
    if "://" in str(output) or ":/" in str(output)[2:]:
        raise InputError(f"{output}: write the report to a local folder, and copy it from there.")
    try:
        if output.exists() and any(output.iterdir()) and not (output / MARK).exists():
            raise InputError(f"{output}: holds files that are not a report; choose an empty or new folder.")
        output.mkdir(parents=True, exist_ok=True)
        (output / MARK).touch()
        staging = Path(tempfile.mkdtemp(prefix=".building-", dir=output))
    except OSError as error:
        raise InputError(f"{output}: cannot be written ({error.strerror}).") from error
    try:
        yield staging
        earlier, names = set((output / MARK).read_text().split()), {file.name for file in staging.iterdir()}
        (output / MARK).write_text("\n".join(sorted(earlier | names)))
        for name in names:
            (staging / name).replace(output / name)
        for file in list(output.iterdir()):
            if file.name in earlier - names:
                file.unlink()
    finally:
        shutil.rmtree(staging)
