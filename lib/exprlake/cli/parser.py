"""Flags, made from the settings' own declarations."""

import argparse
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from exprlake.cli.command import SHARED_FLAGS, Command, all_commands
from exprlake.errors import InputError, did_you_mean
from exprlake.version import __version__


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


def parse(arguments: Sequence[str]) -> tuple[Command, dict[str, Any]]:
    """The command, and only those settings that were given."""
    commands = all_commands()
    name = arguments[0] if arguments else "--help"
    if name.startswith("-"):
        _overview(commands).parse_args([name])
    if name not in commands:
        raise InputError(f"There is no command '{name}'.{did_you_mean(name, commands)}")
    parser = _parser(commands[name])
    flags = [flag for action in parser._actions for flag in action.option_strings]
    for flag in (word.partition("=")[0] for word in arguments if re.match(r"--[a-z]", word)):
        if flag not in flags:
            raise InputError(f"{name} has no option {flag}.{did_you_mean(flag, flags)}")
    given = vars(parser.parse_intermixed_args(arguments[1:]))
    return commands[name], {key: value for key, value in given.items() if value not in (None, [])}


def _overview(commands: dict[str, Command]) -> argparse.ArgumentParser:
    parser = _Parser(prog="exprlake", description="Find what holds across many expression studies.")
    parser.add_argument("--version", action="version", version=f"exprlake {__version__}")
    listing = parser.add_subparsers(title="commands", metavar="COMMAND")
    for command in commands.values():
        listing.add_parser(command.name, help=command.help)
    return parser


def _parser(command: Command) -> argparse.ArgumentParser:
    usage_words = ["%(prog)s"]
    if "lake" in command.flags:
        usage_words.append("--lake PATH")
    for name, nargs in command.positional.items():
        forms = {None: "{}", "*": "[{}...]"}
        usage_words.append(forms.get(nargs, "[{}]").format(name.upper()))
    usage = " ".join([*usage_words, "[options]"])
    parser = _Parser(prog=f"exprlake {command.name}", usage=usage, description=command.help, allow_abbrev=False)
    for flag in command.flags:
        parser.add_argument(f"--{flag}", required=flag == "lake" and command.needs_lake, **SHARED_FLAGS[flag])
    settings = command.settings
    for name, field in settings.model_fields.items():
        flag = f"--{name.replace('_', '-')}"
        text = settings.describe(name).replace("%", "%%")
        if name in command.positional:
            parser.add_argument(name, nargs=command.positional[name], metavar=name.upper(), help=text)
        elif field.annotation is bool:
            parser.add_argument(flag, action=argparse.BooleanOptionalAction, help=text)
        else:
            list_options: dict[str, Any] = {"nargs": "+", "action": "extend"} if settings.is_list(name) else {}
            is_file = name in settings.file_fields()
            parser.add_argument(
                flag, metavar="FILE" if is_file else name.split("_")[-1].upper(), help=text, **list_options
            )
    return parser
