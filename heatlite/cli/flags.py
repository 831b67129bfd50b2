"""Helpers that declare a command, and the flags that several commands share."""

import argparse
import contextlib
import math
from collections.abc import Callable
from typing import Any

Handler = Callable[[argparse.Namespace], int]
Flags = Callable[[argparse.ArgumentParser], object]


def family(commands: Any, name: str, summary: str) -> Any:
    """Declare a command that has subcommands, such as `db`, and return their collection."""
    parser = commands.add_parser(name, help=summary, description=summary)
    return parser.add_subparsers(metavar="COMMAND", required=True)


def command(
    commands: Any, name: str, handler: Handler, summary: str, *flags: Flags, patch: bool = True
) -> Callable[..., object]:
    """Declare a command with the shared `flags`, and return its `add_argument` function.

    With `patch`, eventlet patches the standard library before the handler runs. A command that
    calls the cloud needs that.
    """
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(command=name, handler=handler, patch=patch, yes=False)
    for add_flags in (*flags, _common):
        add_flags(parser)
    return parser.add_argument


def _common(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("options of every command")
    cloud, add = group.add_mutually_exclusive_group(), group.add_argument
    cloud.add_argument(
        "--os-cloud", metavar="NAME", help="a cloud from clouds.yaml (default: the OS_* variables)"
    )
    cloud.add_argument("--simulate", action="store_true", help="use a simulated cloud")
    text = "the folder that holds the store and its key (default: ~/.local/state/heatlite)"
    add("--state-dir", metavar="DIR", help=text)
    text = "keep the store in this MariaDB database, not in the state folder"
    add("--database-url", metavar="URL", help=text)
    text = "the key that encrypts the store (default: the file `key` in the state folder)"
    add("--key-file", metavar="FILE", help=text)
    add("--config-file", metavar="FILE", action="append", default=[], help="a file of options")
    text = "how to print the result"
    add("-f", "--format", choices=("table", "json"), default="table", help=text)
    add("--debug", action="store_true", help="show heatlite's log, and tracebacks")


def stack_name(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the stack's name")
    remote(parser)


def remote(parser: argparse.ArgumentParser) -> None:
    text = "use the stacks of the cloud's heatlite service (default: the option remote)"
    parser.add_argument("--remote", action=argparse.BooleanOptionalAction, help=text)


def resource_path(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("resource", metavar="RESOURCE", help="its path, as `resources` lists it")


def yes(parser: argparse.ArgumentParser) -> None:
    text = "agree to whatever is replaced, deleted or erased"
    parser.add_argument("-y", "--yes", action="store_true", help=text)


def show_secrets(parser: argparse.ArgumentParser) -> None:
    """Add `--show-secrets`, which every command that prints a stack needs."""
    text = "print secrets in the stack's outputs, in place of ******"
    parser.add_argument("--show-secrets", action="store_true", help=text)


def inputs(parser: argparse.ArgumentParser) -> None:
    """Add the flags that give environments and parameter values."""
    text = "an environment; later ones win"
    parser.add_argument(
        "-e", "--environment", metavar="FILE", action="append", default=[], help=text
    )
    parameters(parser)


def parameters(parser: argparse.ArgumentParser) -> None:
    """Add the flags that give parameter values."""

    def repeatable(*names: str, **options: Any) -> None:
        parser.add_argument(*names, action="append", default=[], type=_pair, **options)

    repeatable("-P", "--parameter", metavar="KEY=VALUE", help="a parameter's value")
    repeatable(
        "--parameter-file",
        metavar="KEY=FILE",
        help="a parameter's value: the whole text of a file, with any final newline",
    )


def amount_of(unit: str) -> Callable[[str], float]:
    """Return an argument type that accepts a finite number of `unit`, zero or more."""

    def amount(text: str) -> float:
        with contextlib.suppress(ValueError):
            if 0 <= float(text) < math.inf:
                return float(text)
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of {unit}")

    return amount


def _pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        # The text is not quoted, since it may be a secret.
        raise argparse.ArgumentTypeError("expected a parameter's name, '=', and its value")
    return key, value


def project(parser: argparse.ArgumentParser) -> None:
    text = "in a service's store, among the stacks of the project with this id"
    parser.add_argument("--project", metavar="ID", default="", help=text)


def exit_code(parser: argparse.ArgumentParser) -> None:
    text = "exit with status 3 if there is any difference"
    parser.add_argument("--exit-code", action="store_true", help=text)


def desired_state(parser: argparse.ArgumentParser) -> None:
    """Add the flags with which `plan` and `apply` say what the stack should become."""
    add = parser.add_argument
    add("-t", "--template", metavar="FILE", help="the template")
    inputs(parser)
    text = (
        "keep the stack's template, environments and values, except those given now; "
        "an environment replaces a stored one of the same path"
    )
    add("--existing", action="store_true", help=text)
    text = "go back to the template, files and values of this revision in `history`"
    add("--revision", metavar="N", type=whole_number, help=text)
    add("--message", metavar="TEXT", help="why the change is made, for `history`")
    text = "with --existing, forget the value that was given for KEY"
    add("--clear-parameter", metavar="KEY", action="append", default=[], help=text)
    add("--moves", metavar="FILE", help="a map from new paths to old paths or to ids")
    text = "change only this resource and what it needs; may be repeated"
    add("--target", metavar="PATH", action="append", default=[], help=text)
    drift = parser.add_mutually_exclusive_group().add_argument
    drift(
        "--repair",
        action="store_true",
        help="also undo what `drift` lists; without -t, implies --existing",
    )
    drift("--no-refresh", action="store_true", help="do not read the cloud to show drift")
    text = "create the stack even if the cloud has objects of another with its name"
    add("--allow-namesakes", action="store_true", help=text)
    wait_again(parser)


def wait_again(parser: argparse.ArgumentParser) -> None:
    text = "have a wait condition wait again when a server that answered it is replaced"
    action = argparse.BooleanOptionalAction
    parser.add_argument("--wait-again", action=action, help=f"{text} (default: yes)")


def waits_again(arguments: argparse.Namespace) -> bool:
    """Whether wait conditions wait again. The flag's value is None if neither form was given."""
    return arguments.wait_again is not False


def port(parser: argparse.ArgumentParser) -> None:
    text = "the port (default: [api] port for a real cloud, and otherwise a free one)"
    parser.add_argument("--port", metavar="N", type=_port_number, help=text)


def _port_number(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**16):
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)
