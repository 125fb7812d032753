"""Settings are declared once. A field gives its flag, its TOML key, its Python keyword and its line in the docs."""

import os
import tomllib
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, ValidationInfo

from exprlake.errors import InputError, did_you_mean
from exprlake.paths import absolute, folder_of, open_input


def _one_path(value: Any, info: ValidationInfo) -> Any:
    return absolute(value, (info.context or {}).get("folder")) if isinstance(value, str | os.PathLike) else value


def _many_paths(value: Any, info: ValidationInfo) -> Any:
    return [_one_path(path, info) for path in (value if isinstance(value, list | tuple) else [value])]


def _words(value: Any) -> Any:
    parts = value if isinstance(value, list | tuple) else [value]
    return [word.strip() for part in parts for word in str(part).split(",") if word.strip()]


_PATH = BeforeValidator(_one_path)
_PATHS = BeforeValidator(_many_paths)
File = Annotated[str | None, _PATH]
"""An optional input file. Its content is part of a run's fingerprint."""
Files = Annotated[list[str], _PATHS]
Words = Annotated[list[str], BeforeValidator(_words)]
"""A list, or one string with commas."""
Numbers = Annotated[list[int], BeforeValidator(_words)]


class Settings(BaseModel):
    """A docstring under a field is its help."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        defer_build=True,
        allow_inf_nan=False,
    )
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}

    @classmethod
    def resolve(cls, given: Mapping[str, Any], section: str = "", folder: str | None = None) -> Self:
        """Defaults, then the ``preset``, then the ``config`` file (or its ``[section]``), then what is given.

        Relative paths start from ``folder``, and those in the file from the file's own.
        """
        values = {key.replace("-", "_"): value for key, value in given.items()}
        if config := values.pop("config", None):
            values = cls._read_config(absolute(config, folder), section) | values
        for key in values:
            if key not in cls.model_fields:
                raise InputError(f"Unknown setting '{key}'.{did_you_mean(key, cls.model_fields)}")
        try:
            preset = cls.presets.get(str(values.get("preset")), {})
            return cls.model_validate({**preset, **values}, context={"folder": folder})
        except ValidationError as error:
            problem = error.errors()[0]
            cause = problem["msg"].removeprefix("Value error, ").removesuffix(".")
            if not problem["loc"]:
                raise InputError(f"{cause}.") from None
            given_text = "" if problem["type"] == "missing" else f" (got {problem['input']!r})"
            raise InputError(f"Setting '{problem['loc'][0]}': {cause}{given_text}.") from None

    @classmethod
    def _read_config(cls, path: str, section: str) -> dict[str, Any]:
        document = read_toml(path)
        chosen = {key: value for key, value in document.items() if not isinstance(value, dict)}
        values = {key.replace("-", "_"): value for key, value in (chosen | document.get(section, {})).items()}
        if document and not values:
            raise InputError(f"{path}: has no [{section}] section and no settings outside a section.")
        for key, value in values.items():
            if key not in cls.model_fields:
                raise InputError(f"{path}: unknown setting '{key}'.{did_you_mean(key, cls.model_fields)}")
            if key in cls.file_fields():
                paths = [absolute(str(x), folder_of(path)) for x in (value if isinstance(value, list) else [value])]
                values[key] = paths if isinstance(value, list) else paths[0]
        return values

    @classmethod
    def file_fields(cls) -> list[str]:
        """The settings that name input files."""
        return [name for name, field in cls.model_fields.items() if {_PATH, _PATHS} & set(field.metadata)]

    @classmethod
    def is_list(cls, name: str) -> bool:
        return get_origin(cls.model_fields[name].annotation) is list

    @classmethod
    def describe(cls, name: str) -> str:
        """A setting's help, with its choices and its default."""
        field = cls.model_fields[name]
        kinds = [field.annotation, *get_args(field.annotation)]
        choices = [f"`{choice}`" for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]
        default = ",".join(map(str, field.default)) if isinstance(field.default, list | tuple) else field.default
        words = (field.description or "").split()
        if len(choices) > 1:
            words.append(f"Choices: {', '.join(choices)}.")
        if field.is_required():
            words.append("Required.")
        elif default not in (None, "") and default is not False:
            words.append(f"Default: `{default}`.")
        return " ".join(words)

    def input_files(self) -> list[str]:
        """Every file that the settings name."""
        values = (getattr(self, name) for name in self.file_fields())
        return [path for value in values if value for path in ([value] if isinstance(value, str) else value)]


def read_toml(path: str) -> dict[str, Any]:
    """The contents of a TOML file. Raises ``InputError`` if it is not valid."""
    with open_input(path) as stream:
        try:
            return tomllib.loads(stream.read().decode("utf-8-sig"))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{path}: not valid TOML: {error}.") from error
