"""Builds the argument parser from the modules in `commands`."""

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

from heatlite.cli import commands
from heatlite.cli.display.terminal import clean
from heatlite.errors import without_passwords


class _Parser(argparse.ArgumentParser):
    """A parser that reports bad usage in one line, without passwords."""

    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would have to work for ever.
        super().__init__(allow_abbrev=False, **options)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        # Report unknown arguments here. argparse's top parser would point to the wrong `--help`.
        parsed, unknown = super().parse_known_args(args, namespace)
        if unknown:
            self.error(f"unrecognized arguments: {' '.join(unknown)}")
        return parsed, unknown

    def error(self, message: str) -> NoReturn:
        message = clean(without_passwords(message))
        self.exit(2, f"{self.prog}: {message} (see `{self.prog} --help`)\n")


class _Version(argparse.Action):
    """Prints the version. Unlike argparse's own action, it looks that up only when asked."""

    def __call__(self, parser: argparse.ArgumentParser, *unused: Any, **also: Any) -> None:
        from importlib import metadata

        print(f"heatlite {metadata.version('heatlite')}")
        parser.exit()


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """Parse the arguments. Raises `SystemExit` for `--help`, `--version` and bad usage."""
    # Declaring only the command that is run saves importing all the others.
    parser = build(argv[:1] if argv and argv[0] in commands.NAMES else commands.NAMES)
    if not argv:
        parser.exit(2, parser.format_help())
    if argv[0].startswith("-") and argv[0] not in ("-h", "--help", "--version"):
        parser.error("name the command first, and then its flags")
    return parser.parse_args(argv)


def build(names: Sequence[str] = commands.NAMES) -> argparse.ArgumentParser:
    """Build a parser that knows the commands in `names`."""
    parser = _Parser(prog="heatlite", description="Builds OpenStack stacks from Heat templates.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in names:
        commands.load(name).add_to(subparsers)
    return parser
