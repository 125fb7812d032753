"""CLS files: a class, or a number, for each sample in the order of the matrix."""

import re

import pandas as pd

from exprlake.errors import InputError, few


def is_cls(path: str, text: str) -> bool:
    """Whether a file is named like a CLS file, or starts like one."""
    has_suffix = re.search(r"(?i)\.cls(\.|$)", path)
    return bool(has_suffix or re.match(r"\s*(#numeric|\d+\s+\d+\s+1\s*[\r\n]\s*#)", text))


def parse_cls(path: str, text: str) -> tuple[pd.DataFrame, list[str]]:
    """Parse a CLS file's text into a row for each sample, and notes on how its labels were read.

    >>> labels, notes = parse_cls("a.cls", "3 2 1\\n# ALL AML\\n0 0 1")
    >>> labels["class"].tolist(), notes
    (['ALL', 'ALL', 'AML'], ['In a.cls, 0 is ALL, 1 is AML.'])
    """
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if lines and lines[0].lower() == "#numeric":
        return _numeric(path, lines[1:]), []
    sizes = lines[0].split() if lines else []
    if len(lines) < 3 or len(sizes) < 2 or not all(map(str.isdecimal, sizes)) or not lines[1].startswith("#"):
        raise InputError(f"{path}: a CLS file has a line of sizes, a line of classes after '#', and a line of labels.")
    classes = _words(lines[1][1:], int(sizes[1]))
    labels = _words("\t".join(lines[2:]), int(sizes[0]))
    if (len(labels), len(classes)) != (int(sizes[0]), int(sizes[1])):
        raise InputError(
            f"{path}: says {sizes[0]} samples in {sizes[1]} classes, but has {len(labels)} in {len(classes)}."
        )
    codes = list(dict.fromkeys(labels))
    meanings = _meanings(codes, classes)
    if meanings is None:
        raise InputError(f"{path}: its labels ({few(codes)}) do not fit its classes ({few(classes)}).")
    renamed = [f"{code} is {meanings[code]}" for code in codes if meanings[code] != code]
    notes = [f"In {path}, {few(renamed, 10)}."] if renamed else []
    return pd.DataFrame({"class": [meanings[label] for label in labels]}, dtype=object), notes


def _words(line: str, expected: int) -> list[str]:
    """Names may hold spaces where tabs set them apart."""
    by_tab = [word.strip() for word in line.split("\t") if word.strip()]
    return by_tab if len(by_tab) == expected else line.split()


def _meanings(codes: list[str], classes: list[str]) -> dict[str, str] | None:
    """Labels are the classes' names, or their positions, or else stand for them in order of appearance."""
    by_name = {name.lower(): name for name in classes} | {name: name for name in classes}
    if all(code in by_name or code.lower() in by_name for code in codes):
        return {code: by_name.get(code) or by_name[code.lower()] for code in codes}
    for first in (0, 1):
        by_position = {str(position): name for position, name in enumerate(classes, first)}
        if by_position.keys() >= set(codes):
            return by_position
    return dict(zip(codes, classes, strict=True)) if len(codes) == len(classes) else None


def _numeric(path: str, lines: list[str]) -> pd.DataFrame:
    profiles = {name.lstrip("# "): values.split() for name, values in zip(lines[::2], lines[1::2], strict=False)}
    if len(lines) % 2 or len({len(values) for values in profiles.values()}) != 1:
        raise InputError(f"{path}: each '#name' line needs a line below it with a number for every sample.")
    return pd.DataFrame(profiles, dtype=object)
