"""Formats stacks, plans and events, as text for people and as JSON for scripts."""

import shlex
from argparse import Namespace
from typing import Any

from heatlite.cli.display import terminal
from heatlite.cli.display.terminal import as_text, columns
from heatlite.engine import StackDetails, StackSummary
from heatlite.errors import without_passwords
from heatlite.store.records import Event, timestamp


def command_line(arguments: Namespace, *words: str) -> str:
    """Return a heatlite command for the same store and cloud, for the user to paste.

    The login is left out of a database's URL.
    """
    url = arguments.database_url
    valued = [
        ("--os-cloud", arguments.os_cloud),
        ("--state-dir", arguments.state_dir),
        ("--database-url", url and without_passwords(url)),
        ("--key-file", arguments.key_file),
        *(("--config-file", file) for file in arguments.config_file),
    ]
    flags = ["--simulate"] if arguments.simulate else []
    if (remote := getattr(arguments, "remote", None)) is not None:
        flags.append("--remote" if remote else "--no-remote")
    flags += [word for pair in valued if pair[1] is not None for word in pair]
    return shlex.join(["heatlite", *words, *flags])


def stack_summary(stack: StackSummary) -> dict[str, Any]:
    """Return the fields of a stack that `list` prints."""
    return {
        "id": stack.id,
        "stack_name": stack.name,
        "stack_status": stack.state,
        "stack_status_reason": stack.reason,
        "creation_time": timestamp(stack.created_at),
        "updated_time": timestamp(stack.updated_at),
        "cloud": stack.cloud,
    }


def show_stack(stack: StackDetails, arguments: Namespace) -> None:
    """Print a stack. Secrets in its outputs are masked unless `--show-secrets` was given."""
    revealed = stack.secret_outputs.items() if arguments.show_secrets else ()
    outputs = stack.outputs | {name: value for name, value in revealed if value is not None}
    if arguments.format != "json":
        failed = {name: f"(failed: {error})" for name, error in stack.output_errors.items()}
        terminal.show(*_stack_lines(stack, outputs | failed))
        return
    details = {
        "description": stack.description,
        "parameters": stack.parameters,
        "outputs": outputs,
        "output_errors": stack.output_errors,
        "failure": stack.failure,
        "partly_applied": stack.partly_applied,
        "protection": stack.protection,
        "paused": [{"path": path, "hook": hook} for path, hook in stack.paused],
    }
    terminal.show_json(stack_summary(stack) | details)


def _stack_lines(stack: StackDetails, outputs: dict[str, Any]) -> list[str]:
    facts = [
        ("Stack:", stack.name),
        ("Status:", stack.state),
        ("Reason:", stack.reason),
        *failure_facts(stack),
        ("Partly applied:", ", ".join(stack.partly_applied)),
        *(("Paused:", f"{path} at {hook}") for path, hook in stack.paused),
        *(
            ("Protected:" if is_on else "Except:", path or "the whole stack")
            for path, is_on in sorted(stack.protection.items())
        ),
        ("Description:", " ".join(str(stack.description or "").split())),
        ("Cloud:", stack.cloud),
        ("Updated:", timestamp(stack.updated_at)),
    ]
    lines = columns(fact for fact in facts if fact[1])
    for title, values in (("Parameters:", stack.parameters), ("Outputs:", outputs)):
        if values:
            lines += [title, *columns(((k, as_text(v)) for k, v in values.items()), "  ")]
    return lines


def failure_facts(stack: StackDetails) -> list[tuple[str, str]]:
    """Return labelled facts about a stack's failure: the resource, its line and the request id."""
    failure = stack.failure or {}
    labels = {"path": "Resource:", "location": "Defined at:", "request_id": "Request id:"}
    return [(label, failure[key]) for key, label in labels.items() if failure.get(key)]


def event_line(event: Event) -> str:
    line = f"{timestamp(event.time)} [{event.path or event.name}] {event.state}"
    return f"{line}  {event.reason}" if event.reason else line


def show_table(arguments: Namespace, found: list[dict[str, Any]], headings: dict[str, str]) -> int:
    """Print records as JSON, or as a table of the keys in `headings`."""
    if arguments.format == "json":
        terminal.show_json(found)
    elif found:
        rows = ([one[key] for key in headings] for one in found)
        terminal.show(*terminal.columns([list(headings.values()), *rows]))
    return terminal.DONE
