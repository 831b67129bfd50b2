"""Makes the README's picture from a run of the installed command: python docs/picture.py"""

import os
import re
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

DOCS = Path(__file__).resolve().parent
COLUMNS = 100
COMMANDS = ("apply demo -t examples/cluster.yaml -P worker_count=2 --simulate", "timeline demo")


def last_screen(command, home):
    """What stays on a terminal once the live display has erased its earlier frames."""
    ours, theirs = os.openpty()
    process = subprocess.Popen(
        [Path(sysconfig.get_path("scripts"), "heatlite"), *command.split()],
        cwd=DOCS.parent,
        env={"HOME": home, "TERM": "xterm-256color", "COLUMNS": str(COLUMNS), "LINES": "50"},
        stdout=theirs,
        stderr=theirs,
    )
    os.close(theirs)
    written = b""
    try:
        while chunk := os.read(ours, 65536):
            written += chunk
    except OSError:  # Linux's way to say that the other side has closed.
        pass
    os.close(ours)
    if process.wait():
        raise SystemExit(written.decode())
    return written.decode().rpartition("\x1b[2K")[2].replace("\r\n", "\n").rstrip()


def main():
    console = Console(record=True, width=COLUMNS)
    with tempfile.TemporaryDirectory() as home:
        for command in COMMANDS:
            console.print(Text(f"$ heatlite {command}", style="bold"))
            screen = Text.from_ansi(last_screen(command, home))
            if command.startswith("apply"):
                # Its last line is enough, since the timeline lists the resources.
                screen = Text("...\n") + screen.split()[-1]
            console.print(screen)
    svg = re.sub(r"@font-face \{.*?\}", "", console.export_svg(title=""), flags=re.DOTALL)
    (DOCS / "run.svg").write_text(svg)


if __name__ == "__main__":
    main()
