"""Reads the template, environments and parameters that a command names."""

import json
from argparse import Namespace
from typing import Any

from heatlite.cli.config import Config
from heatlite.errors import Refused
from heatlite.template.definition import Definition
from heatlite.template.gather import gather, read_text
from heatlite.template.limits import Limits


def read_definition(arguments: Namespace, config: Config) -> Definition:
    """Read the template, its files, the environments and the parameters that the flags name."""
    limits = config.settings("limits")
    # With `--remote`, the global environments are the service's, and the service adds them.
    folder = None if config.is_remote() else config.settings("DEFAULT").environment_dir
    return gather(
        arguments.template,
        arguments.environment,
        read_parameters(arguments, limits),
        limits,
        global_environment_dir=folder,
    )


def read_parameters(arguments: Namespace, limits: Limits) -> dict[str, str]:
    """Return the values of `--parameter-file` and `-P`. If both name a parameter, `-P` wins."""
    from_files = {key: read_text(file, limits) for key, file in arguments.parameter_file}
    return from_files | dict(arguments.parameter)


def parse_json(text: str, source: str) -> Any:
    """Parse JSON that the user gave. `source` names it in the error."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise Refused(f"{source}:{error.lineno}: not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise Refused(f"{source}: the JSON is nested too deeply, or a number is too long") from None
