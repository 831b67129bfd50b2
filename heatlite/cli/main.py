"""The entry point: parses the arguments, runs the command, and turns any error into an exit status."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence

# The unpatched `os.write`. eventlet's version tries for ever on a pipe that nobody reads.
_write = os.write


def main() -> int:
    """Run the `heatlite` program: set up signals and streams, and run the command in `sys.argv`."""
    # Handle signals before any other import, since imports take most of a short command's time.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, leave)
    # Collect garbage rarely: most of what a command builds lives to its end.
    gc.set_threshold(50_000, 100)
    for name in ("stdin", "stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    status = run(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            # Drop the unwritten output, or Python would try again at exit and change the status.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    # Spare Python one more garbage collection over all objects as it exits.
    gc.freeze()
    return status


def run(argv: Sequence[str]) -> int:
    """Run one command and return its exit status. Errors are printed, not raised."""
    from heatlite.cli import parser
    from heatlite.cli.display import terminal
    from heatlite.errors import HeatliteError, Refused

    try:
        arguments = parser.parse(argv)
    except SystemExit as usage:
        return int(usage.code or 0)
    try:
        _set_up_logging(arguments.debug)
        if arguments.patch:
            from heatlite.scheduler import patch

            patch()
        return int(arguments.handler(arguments))
    except BrokenPipeError:
        return terminal.FAILED
    except Exception as error:
        import traceback

        from heatlite.template.faults import TemplateError
        from heatlite.template.secrets import masked_traceback

        if arguments.debug:
            terminal.say(*masked_traceback(error).splitlines())
        if isinstance(error, TemplateError):
            terminal.say(*map(str, error.faults))
        elif isinstance(error, HeatliteError | OSError):
            terminal.say(*f"heatlite: {error}".splitlines())
        else:
            # Show only where the error arose. Its text has not been masked, so it may quote a secret.
            frame = traceback.extract_tb(error.__traceback__)[-1]
            bug = f"{type(error).__name__} at {frame.filename}:{frame.lineno}"
            terminal.say(f"heatlite: a bug raised {bug}; --debug shows more")
        return terminal.REFUSED if isinstance(error, Refused) else terminal.FAILED


def _set_up_logging(debug: bool) -> None:
    import logging

    # The clients' own debug logs hold the bodies of requests, so they stay off.
    logging.basicConfig(handlers=[logging.StreamHandler() if debug else logging.NullHandler()])
    logging.getLogger("heatlite").setLevel(logging.DEBUG if debug else logging.NOTSET)


def leave(*_: object) -> None:
    """Exit at once on SIGINT or SIGTERM.

    A running operation installs its own handler. At any other time there is nothing to finish, and
    an exception would land in whichever green thread is running.
    """
    try:
        _write(2, b"\nheatlite: interrupted\n")
    finally:
        os._exit(1)
