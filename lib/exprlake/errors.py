"""The one kind of error that a user can fix, and the wording its messages share."""

import re
from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A file, a setting or a selection is at fault. The message names the place and the cause."""

    def __init__(self, message: str) -> None:
        super().__init__(without_secrets(message))


class DamageError(InputError):
    """Something stored in the lake is missing or is not as it was written. The message says how to recover."""

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause
        """What is wrong, such as "is missing"."""


def without_secrets(text: str) -> str:
    """Hide the passwords, tokens and queries of any URIs in ``text``.

    >>> without_secrets("https://token@host/a and s3://b/l?versionId&X-Amz-Signature=1f")
    'https://***@host/a and s3://b/l?***'
    """
    if "://" not in text:
        return text
    text = re.sub(r"(\w://)[^\s/:@]*:\S*@", r"\1***@", text)
    # In Azure's schemes, what comes before the @ is the container.
    text = re.sub(r"\b(?!abfss?://|wasbs?://)(\w+://)[^\s/]+@", r"\1***@", text)
    return re.sub(r"(\w://[^\s?]*)\?[^\s=]*=\S*", r"\1?***", text)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message: the nearest known word, or else the choices."""
    by_lower = {choice.lower(): choice for choice in known}
    if nearest := get_close_matches(word.lower(), by_lower, n=1):
        return f" Did you mean '{by_lower[nearest[0]]}'?"
    return f" Choose from: {few(by_lower.values(), 20)}." if by_lower else ""


def few(items: Iterable[object], most: int = 5) -> str:
    """The first few items, and how many more there are."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """``counted(1200, "study", "studies")`` is ``1,200 studies``."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
