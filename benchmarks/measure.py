"""What the benchmarks share: the cost of a command, and the verdict on a target."""

import argparse
import contextlib
import json
import os
import pty
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

HEATLITE = str(Path(sysconfig.get_path("scripts"), "heatlite"))
_START_SECONDS = 300


class Cost(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float
    status: int
    #: Standard error, unless that was a terminal.
    said: str

    def figures(self) -> dict[str, float]:
        return {"seconds": self.seconds, "cpu": self.cpu, "megabytes": self.megabytes}


def cost(
    command: Sequence[Any],
    variables: Mapping[str, str] | None = None,
    *,
    on_terminal: bool = False,
    check: bool = True,
    **popen: Any,
) -> Cost:
    """Runs the command. `megabytes` is the peak of its resident memory."""
    words, environment = [str(word) for word in command], os.environ | dict(variables or {})
    with tempfile.TemporaryFile("w+") as log, contextlib.ExitStack() as stack:
        errors: Any = log
        if on_terminal:
            errors = stack.enter_context(_terminal())
            environment |= {"TERM": "xterm-256color", "COLUMNS": "120", "LINES": "40"}
        began = time.monotonic()
        process = subprocess.Popen(
            words, env=environment, stdout=subprocess.DEVNULL, stderr=errors, **popen
        )
        try:
            _, status, usage = os.wait4(process.pid, 0)
        except BaseException:
            process.terminate()
            process.wait()
            raise
        seconds = time.monotonic() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        said = log.read()
    if check and process.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{said[-2000:]}")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Cost(seconds, usage.ru_utime + usage.ru_stime, megabytes, process.returncode, said)


@contextlib.contextmanager
def _terminal() -> Iterator[int]:
    screen, device = pty.openpty()

    def discard() -> None:
        with contextlib.suppress(OSError):
            while os.read(screen, 65536):
                pass

    reader = threading.Thread(target=discard)
    reader.start()
    try:
        yield device
    finally:
        os.close(device)
        reader.join()
        os.close(screen)


@contextlib.contextmanager
def server(
    command: Sequence[Any],
    is_ready: Callable[[], bool],
    log: Path,
    variables: Mapping[str, str] | None = None,
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs the command for as long as the block, which begins once `is_ready()`."""
    words, environment = [str(word) for word in command], os.environ | dict(variables or {})
    with log.open("w") as output:
        process = subprocess.Popen(words, env=environment, stdout=output, stderr=output)
    try:
        give_up = time.monotonic() + _START_SECONDS
        while not is_ready():
            if process.poll() is not None or time.monotonic() > give_up:
                sys.exit(f"{' '.join(words)} did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.1)
        yield process
    finally:
        process.terminate()
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def parser_of(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--json", type=Path, help="write all figures and verdicts to this file")
    return parser


class Report:
    """Figures, and how they stand against their targets."""

    def __init__(self) -> None:
        self.runs: list[dict[str, Any]] = []
        self.verdicts: list[dict[str, Any]] = []

    def at_most(self, what: str, figure: float, most: float) -> None:
        self._judge(what, figure, f"at most {most:.4g}", figure <= most)

    def at_least(self, what: str, figure: float, least: float) -> None:
        self._judge(what, figure, f"at least {least:.4g}", figure >= least)

    def close(self, path: Path | None) -> int:
        """Returns the exit status, which is 1 if a target was missed."""
        if path is not None:
            path.write_text(json.dumps(vars(self), indent=1) + "\n")
        return int(not all(verdict["met"] for verdict in self.verdicts))

    def _judge(self, what: str, figure: float, target: str, met: bool) -> None:
        self.verdicts.append({"what": what, "figure": figure, "target": target, "met": met})
        print(f"{what}: {figure:.2f} ({target}: {'met' if met else 'MISSED'})", flush=True)
