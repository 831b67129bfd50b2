"""Builds the engine's request from the flags of `plan` and `apply`."""

from argparse import Namespace
from typing import Any

from heatlite.cli import flags
from heatlite.cli.config import Config
from heatlite.cli.inputs import plan_files
from heatlite.cli.inputs.definition import read_definition, read_parameters
from heatlite.engine import Moves, UserRequest, parse_moves
from heatlite.errors import Refused
from heatlite.template.gather import gather, read_text

#: The flags that a saved plan has settled, which therefore do not go with `--plan`.
_IN_A_PLAN = (
    *("template", "environment", "parameter", "parameter_file", "existing", "clear_parameter"),
    *("moves", "target", "repair", "no_refresh", "allow_namesakes", "wait_again"),
)


def read_request(arguments: Namespace, config: Config) -> UserRequest:
    """Build the request from the template, environments and other flags on the command line."""
    limits = config.settings("limits")
    goes_back = arguments.revision is not None
    if goes_back and (arguments.template or arguments.existing):
        raise Refused("--revision has its own template, and does not go with -t or --existing")
    existing = arguments.existing or goes_back or (arguments.repair and arguments.template is None)
    if existing:
        parameters = read_parameters(arguments, limits)
        definition = gather(arguments.template, arguments.environment, parameters, limits)
    elif arguments.clear_parameter:
        raise Refused("--clear-parameter needs --existing")
    elif arguments.template is None:
        raise Refused("give the template with -t FILE, or keep the stack's own with --existing")
    else:
        definition = read_definition(arguments, config)
    moves: Moves = {}
    if arguments.moves is not None:
        moves = parse_moves(read_text(arguments.moves, limits), arguments.moves)
    return UserRequest(
        definition,
        existing=existing,
        revision=arguments.revision,
        cleared=tuple(arguments.clear_parameter),
        moves=moves,
        targets=tuple(arguments.target),
        refresh=not arguments.no_refresh,
        repair=arguments.repair,
        wait_again=flags.waits_again(arguments),
        check_namesakes=not arguments.allow_namesakes,
    )


def read_saved_plan(arguments: Namespace) -> Any:
    """Read the file of `--plan`, and refuse flags that the plan has settled."""
    given = [name.replace("_", "-") for name in _IN_A_PLAN if getattr(arguments, name)]
    if arguments.revision is not None:
        given.append("revision")
    if arguments.wait_again is False:
        given.append("no-wait-again")
    if given:
        raise Refused(f"--{given[0]} does not go with --plan: give it to `plan`")
    return plan_files.read(arguments.plan)
