"""The commands that help in writing templates."""

from typing import Any

from heatlite.cli.commands.flags import command, inputs


def add_to(commands: Any) -> None:
    summary = "Report every fault of a template; needs no cloud."
    add = command(commands, "validate", "validate:validate", summary, inputs, patch=False)
    add("-t", "--template", metavar="FILE", required=True, help="the template")
    add("--strict", action="store_true", help="fail on warnings too")

    summary = "List the resource types, or describe one."
    add = command(commands, "types", "catalog:types", summary, patch=False)
    add("type", metavar="TYPE", nargs="?", help="such as OS::Nova::Server")
