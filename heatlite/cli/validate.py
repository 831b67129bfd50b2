"""`heatlite validate`. It imports no cloud client, database or eventlet, so it starts quickly."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from heatlite.cli import terminal
from heatlite.cli.config import Config
from heatlite.cli.inputs import read_definition
from heatlite.engine.survey import find_faults
from heatlite.plugin.registry import Registry
from heatlite.template.faults import Fault, TemplateError


def validate(arguments: Namespace) -> int:
    config = Config(arguments)
    limits, definition = config.settings("limits"), None
    try:
        definition = read_definition(arguments, config)
        faults: Sequence[Fault] = find_faults(definition, Registry(), limits)
    except TemplateError as error:
        faults = error.faults
    warnings = sum(fault.warning for fault in faults)
    errors = len(faults) - warnings
    valid = not (faults if arguments.strict else errors)
    if arguments.format == "json":
        terminal.show_json({"valid": valid, "faults": [_as_json(fault) for fault in faults]})
    else:
        if faults and definition is not None and sys.stderr.isatty():
            from heatlite.cli.excerpts import Excerpts

            terminal.say(*Excerpts(definition, limits).annotated(faults))
        else:
            terminal.say(*map(str, faults))
        counts = f": {terminal.counted(errors, 'error')}, {terminal.counted(warnings, 'warning')}"
        verdict = "is valid" if valid else "is not valid"
        terminal.show(f"{arguments.template} {verdict}{counts if faults else ''}")
    return terminal.DONE if valid else terminal.REFUSED


def _as_json(fault: Fault) -> dict[str, Any]:
    return {
        "file": fault.location.file,
        "line": fault.location.line,
        "severity": "warning" if fault.warning else "error",
        "cause": fault.cause,
    }
