"""The commands and their flags. A command names its handler, which is imported only if it runs."""

import argparse
import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from heatlite.cli.terminal import clean

HOOKS = [f"{when}-{what}" for when in ("pre", "post") for what in ("create", "update", "delete")]
Flags = Callable[[argparse.ArgumentParser], object]


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would have to work for ever.
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {clean(message)} (see `{self.prog} --help`)\n")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = build()
    if not argv:
        parser.exit(2, parser.format_help())
    return parser.parse_args(argv)


def build() -> argparse.ArgumentParser:
    parser = _Parser(prog="heatlite", description="Builds OpenStack stacks from Heat templates.")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    _add_changing(commands)
    _add_reading(commands)
    _add_actions(commands)
    _add_snapshots(_family(commands, "snapshot", "Save a stack's data, and go back to it."))
    _command(commands, "simulator", "simulate:serve", "Serve a simulated cloud on loopback.", _port)
    return parser


def _add_changing(commands: Any) -> None:
    summary = "Report every fault of a template; needs no cloud."
    add = _command(commands, "validate", "validate:validate", summary, _inputs, patch=False)
    add("-t", "--template", metavar="FILE", required=True, help="the template")
    add("--strict", action="store_true", help="fail on warnings too")

    summary = "Show what apply would change."
    add = _command(commands, "plan", "changing:plan", summary, _stack, _target, _exit_code)
    add("--show-origins", action="store_true", help="say where each parameter's value came from")

    summary = "Create or update a stack, or continue an interrupted change."
    add = _command(commands, "apply", "changing:apply", summary, _stack, _target, _yes)
    add("--timeout", metavar="MINUTES", type=_minutes, help="fail after this long")
    add("--rollback", action="store_true", help="on failure, go back to the last good state")

    summary = "Delete a stack and all that it built."
    _command(commands, "delete", "changing:delete", summary, _stack, _yes)


def _add_reading(commands: Any) -> None:
    def reader(name: str, handler: str, summary: str, *flags: Flags) -> Callable[..., object]:
        return _command(commands, name, handler, summary, *flags, patch=False)

    reader("list", "reading:stacks", "List the stacks.")
    reader("show", "reading:show", "Show a stack's status, parameters and outputs.", _stack)
    add = reader("output", "reading:output", "Print the bare value of one output.", _stack)
    add("key", metavar="KEY", help="the output's name")
    reader("resources", "reading:resources", "List a stack's resources, nested ones too.", _stack)
    reader("events", "reading:events", "List what has happened to a stack.", _stack)
    add = reader("types", "catalog:types", "List the resource types, or describe one.")
    add("type", metavar="TYPE", nargs="?", help="such as OS::Nova::Server")
    summary = "List what was changed or deleted behind heatlite's back."
    _command(commands, "drift", "actions:drift", summary, _stack, _exit_code)


def _add_actions(commands: Any) -> None:
    add = _command(commands, "cancel", "actions:cancel", "Stop the operation under way.", _stack)
    text = "whether to go back to the last good state (default: as the operation was started)"
    add("--rollback", action=argparse.BooleanOptionalAction, help=text)

    summary = "Send a signal to a resource, such as a wait handle or a scaling policy."
    _command(commands, "signal", "actions:signal", summary, _stack, _resource, _payload)

    _command(commands, "suspend", "actions:perform", "Suspend a stack's resources.", _stack)
    _command(commands, "resume", "actions:perform", "Resume a suspended stack.", _stack)
    _command(commands, "check", "actions:perform", "Check that each resource is healthy.", _stack)

    summary = "Replace a resource and all that depends on it."
    _command(commands, "restart", "actions:restart", summary, _stack, _resource, _yes, _wait_again)

    summary = "Have the next apply replace a resource."
    add = _command(commands, "mark-unhealthy", "actions:mark_unhealthy", summary, _stack, _resource)
    add("reason", metavar="REASON", nargs="?", default="marked by the user", help="why")
    add("--reset", action="store_true", help="take the mark off")

    hook = _family(commands, "hook", "Work with the hooks at which an operation pauses.")
    add = _command(hook, "clear", "actions:clear_hooks", "Let paused resources go on.", _stack)
    add("resources", metavar="RESOURCE", nargs="+", help="a path, as `resources` lists it")
    for name in HOOKS:
        add(f"--{name}", dest="hooks", action="append_const", const=name, help="clear this hook")

    summary = "Forget a stack, and leave its objects in the cloud."
    add = _command(commands, "abandon", "actions:abandon", summary, _stack, _yes)
    add("--output-file", metavar="FILE", required=True, help="a new file, for adopt to read")

    summary = "Build a stack around the objects of an abandoned one."
    add = _command(commands, "adopt", "actions:adopt", summary, _stack, _yes)
    add("--adopt-file", metavar="FILE", required=True, help="what abandon wrote")


def _add_snapshots(commands: Any) -> None:
    add = _command(commands, "create", "actions:snapshot", "Take a snapshot.", _stack)
    add("--name", dest="snapshot", metavar="SNAPSHOT", help="its name (default: the time)")
    _command(commands, "list", "reading:snapshots", "List the snapshots.", _stack, patch=False)
    for name, handler, summary in (
        ("restore", "actions:restore", "Go back to a snapshot's template and data."),
        ("delete", "actions:delete_snapshot", "Delete a snapshot."),
    ):
        add = _command(commands, name, handler, summary, _stack, _yes)
        add("snapshot", metavar="SNAPSHOT", help="its name or id")


def _family(commands: Any, name: str, summary: str) -> Any:
    parser = commands.add_parser(name, help=summary, description=summary)
    return parser.add_subparsers(metavar="COMMAND", required=True)


def _command(
    commands: Any, name: str, handler: str, summary: str, *flags: Flags, patch: bool = True
) -> Callable[..., object]:
    """Returns what adds its own arguments. With `patch` it runs on green threads."""
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(command=name, handler=handler, patch=patch, yes=False)
    for add_flags in (*flags, _common):
        add_flags(parser)
    return parser.add_argument


def _common(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("options of every command")
    cloud, add = group.add_mutually_exclusive_group(), group.add_argument
    cloud.add_argument("--os-cloud", metavar="NAME", help="from clouds.yaml (default: OS_*)")
    cloud.add_argument("--simulate", action="store_true", help="use a simulated cloud")
    add("--state-dir", metavar="DIR", help="where stacks are stored")
    add("--config-file", metavar="FILE", action="append", default=[], help="a file of options")
    add("-f", "--format", choices=("table", "json"), default="table", help="of standard output")
    add("--debug", action="store_true", help="show heatlite's log, and tracebacks")


def _stack(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the stack's name")


def _resource(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("resource", metavar="RESOURCE", help="its path, as `resources` lists it")


def _payload(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--data", metavar="JSON", help="what the signal says")
    add("--data-file", metavar="FILE", help="the same, from a file")


def _yes(parser: argparse.ArgumentParser) -> None:
    text = "agree to whatever is replaced, deleted or erased"
    parser.add_argument("-y", "--yes", action="store_true", help=text)


def _exit_code(parser: argparse.ArgumentParser) -> None:
    text = "exit with status 3 if there is any difference"
    parser.add_argument("--exit-code", action="store_true", help=text)


def _port(parser: argparse.ArgumentParser) -> None:
    text = "the port; 0, the default, takes a free one"
    parser.add_argument("--port", metavar="N", type=_port_number, default=0, help=text)


def _inputs(parser: argparse.ArgumentParser) -> None:
    def repeatable(*names: str, **options: Any) -> None:
        parser.add_argument(*names, action="append", default=[], **options)

    repeatable("-e", "--environment", metavar="FILE", help="an environment; later ones win")
    repeatable("-P", "--parameter", metavar="KEY=VALUE", type=_pair, help="a parameter's value")
    repeatable("--parameter-file", metavar="KEY=FILE", type=_pair, help="a value, from a file")


def _target(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-t", "--template", metavar="FILE", help="the template")
    _inputs(parser)
    add("--existing", action="store_true", help="keep the stack's inputs, except those given")
    text = "with --existing, forget the value that was given for KEY"
    add("--clear-parameter", metavar="KEY", action="append", default=[], help=text)
    add("--moves", metavar="FILE", help="a map from new paths to old paths or to ids")
    add("--repair", action="store_true", help="also undo what `drift` lists")
    _wait_again(parser)


def _wait_again(parser: argparse.ArgumentParser) -> None:
    text = "have wait conditions wait for the servers that replace those who answered them"
    parser.add_argument("--wait-again", action="store_true", help=text)


def _pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        # The text is not quoted, since it may be a secret.
        raise argparse.ArgumentTypeError("expected a parameter's name, '=', and its value")
    return key, value


def _minutes(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of minutes")


def _port_number(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**16):
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)
