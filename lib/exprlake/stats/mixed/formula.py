"""lme4-style formulas: fixed terms and random intercepts.

The library that builds a design matrix evaluates a formula as Python, and formulas arrive in files that people
share. So the fixed terms are parsed here first, and every node of their syntax tree must be of an allowed form.
"""

import ast
import re
from dataclasses import dataclass

from exprlake.errors import InputError

MAX_LENGTH = 2000
MAX_TERMS = 200
"""How many terms the fixed part may expand to."""
MAX_POWER = 10
MAX_DEGREE = 20
"""The most that a polynomial's degree, or a spline's degree or degrees of freedom, may be."""

FUNCTIONS: dict[str, tuple[str, ...]] = {
    "C": (),
    "I": (),
    "log": (),
    "log2": (),
    "log10": (),
    "exp": (),
    "center": (),
    "scale": (),
    "poly": ("degree",),
    "bs": ("df", "degree"),
    "cr": ("df",),
}
"""Each function, with the whole numbers that it takes after its first argument. Only the first needs no name."""
_RANDOM = re.compile(r"\(([^()|]*)\|+([^()|]*)\)")
_NAME = r"[^\W\d]\w*"
_PREFIX = "x_"
"""Put before every name for parsing, so that a column may be called ``class``."""


@dataclass(frozen=True)
class Formula:
    """A model's fixed terms, as text, and its random intercepts. ``parse_formula`` makes a checked one."""

    fixed: str
    random: tuple[tuple[str, ...], ...]
    """Each random intercept, as the columns whose combinations are its levels."""

    @property
    def fixed_columns(self) -> list[str]:
        return columns_of(self.fixed)

    @property
    def columns(self) -> list[str]:
        grouping_columns = [name for term in self.random for name in term]
        return list(dict.fromkeys(self.fixed_columns + grouping_columns))

    def __str__(self) -> str:
        return " + ".join([f"y ~ {self.fixed}", *(f"(1|{':'.join(term)})" for term in self.random)])


def columns_of(terms: str) -> list[str]:
    """The names in some fixed terms that are neither functions nor the names of their arguments."""
    return list(dict.fromkeys(re.findall(rf"\b({_NAME})\b(?!\s*[(=])", terms)))


def parse_formula(text: str) -> Formula:
    """Read and check a formula. The response is optional, and the names of columns ignore case.

    >>> str(parse_formula("expr ~ Disease + poly(age, 2) + (1|study/patient)"))
    'y ~ disease + poly(age, 2) + (1|study) + (1|study:patient)'
    """
    if len(text) > MAX_LENGTH:
        raise InputError(f"Formula '{text[:40]}...' has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    right_side = " ".join(text.split("~", 1)[-1].split())
    fixed = re.sub(r"(\+\s*)+", "+ ", _RANDOM.sub("", right_side)).strip("+ ") or "1"
    fixed = re.sub(rf"\b{_NAME}\b(?!\s*\()", lambda name: name[0].lower(), fixed)
    fixed = fixed.replace("^", "**")
    try:
        random = _random_terms(right_side)
        _check_fixed_terms(fixed)
    except InputError as error:
        raise InputError(f"Formula '{text}': {error}") from None
    return Formula(fixed, random)


def _random_terms(right_side: str) -> tuple[tuple[str, ...], ...]:
    """``(1|a/b)`` stands for ``(1|a) + (1|a:b)``."""
    terms = []
    for slope, grouping in _RANDOM.findall(right_side):
        if slope.strip() != "1":
            raise InputError(f"({slope}|{grouping}) is a random slope; only (1|...) is fitted.")
        columns: tuple[str, ...] = ()
        for nested in grouping.lower().split("/"):
            columns += tuple(name.strip() for name in nested.split(":"))
            if not all(re.fullmatch(_NAME, name) for name in columns):
                raise InputError(f"cannot read the grouping in (1|{grouping}).")
            terms.append(columns)
    return tuple(dict.fromkeys(terms))


def _check_fixed_terms(fixed: str) -> None:
    """Raise ``InputError`` unless every term is of an allowed form. Powers have been rewritten from ^ to ** already."""
    if not re.fullmatch(r"[\w +*:/(),=.-]*", fixed):
        raise InputError("fixed terms may hold only column names, numbers and + - * : / ^ ( ).")
    # Python has no ":" operator, so "@" stands in for it.
    as_python = re.sub(rf"\b{_NAME}", rf"{_PREFIX}\g<0>", fixed).replace(":", "@")
    try:
        terms = _count_terms(ast.parse(as_python, mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError):
        raise InputError("cannot read its fixed terms.") from None
    if terms > MAX_TERMS:
        raise InputError(f"it expands to over {MAX_TERMS} terms, which is the limit.")


def _count_terms(node: ast.expr) -> int:
    """Check a combination of terms, and return a bound on the number that it expands to."""
    match node:
        case ast.Name() | ast.Constant(value=0 | 1) | ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=1)):
            return 1
        case ast.Call():
            _check_call(node)
            return 1
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub() | ast.Div(), right=right):
            return _count_terms(left) + _count_terms(right)
        case ast.BinOp(left=left, op=ast.MatMult(), right=right):
            return _count_terms(left) * _count_terms(right)
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            return (_count_terms(left) + 1) * (_count_terms(right) + 1) - 1
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            return int(_count_terms(left) ** _whole_number(right, MAX_POWER, "a power"))
    raise InputError(f"{_as_written(node)} is not a term.")


def _check_call(call: ast.Call) -> None:
    name = _as_written(call.func)
    if not isinstance(call.func, ast.Name) or name not in FUNCTIONS:
        raise InputError(f"unknown function {name}(). Known: {', '.join(FUNCTIONS)}.")
    options = FUNCTIONS[name]
    keywords = [(keyword.arg or "").removeprefix(_PREFIX) for keyword in call.keywords]
    if not 1 <= len(call.args) <= 1 + len(options[:1]) or not set(keywords) <= set(options):
        raise InputError(f"{name}() takes {' and '.join(['one column', *options])}.")
    if not _check_arithmetic(call.args[0]):
        raise InputError(f"{_as_written(call)} names no column.")
    for option in [*call.args[1:], *(keyword.value for keyword in call.keywords)]:
        _whole_number(option, MAX_DEGREE, f"the {' or '.join(options)} of {name}()")


def _check_arithmetic(node: ast.expr) -> bool:
    """Check a function's argument, and return whether it holds a column."""
    match node:
        case ast.Name():
            return True
        case ast.Constant(value=int() | float()):
            return False
        case ast.Call():
            _check_call(node)
            return True
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return _check_arithmetic(operand)
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub() | ast.Mult() | ast.Div(), right=right):
            return _check_arithmetic(left) | _check_arithmetic(right)
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            exponent = right.operand if isinstance(right, ast.UnaryOp) else right
            is_small = isinstance(exponent, ast.Constant) and isinstance(exponent.value, int | float)
            if not (is_small and ast.literal_eval(exponent) <= MAX_POWER and _check_arithmetic(left)):
                raise InputError(f"a power must raise a column to a number up to {MAX_POWER}.")
            return True
    raise InputError(f"{_as_written(node)} is not arithmetic on columns.")


def _whole_number(node: ast.expr, largest: int, what: str) -> int:
    if isinstance(node, ast.Constant) and isinstance(node.value, int) and 1 <= node.value <= largest:
        return node.value
    raise InputError(f"{what} must be a whole number from 1 to {largest}.")


def _as_written(node: ast.expr) -> str:
    return re.sub(rf"\b{_PREFIX}", "", ast.unparse(node)).replace(" @ ", ":")
