"""Times `heatlite apply --simulate` of a template with count=1 and with count=50.

Members are built at the same time, so fifty should take little longer than one. The exit status
is 1 if a target is missed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time

MOST_SECONDS_FOR_ONE, MOST_RATIO, MOST_MEGABYTES = 10, 1.5, 150


def apply(template: str, count: int) -> tuple[float, float]:
    """The whole command's seconds and peak megabytes, from an empty state folder."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        command = [sys.executable, "-m", "heatlite", "apply", "fleet", "-t", template]
        command += ["-P", f"count={count}", "--simulate", "--state-dir", folder]
        began = time.monotonic()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        said = log.read()
    if process.returncode:
        sys.exit(said)
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    processor = usage.ru_utime + usage.ru_stime
    print(f"count={count}: {seconds:.2f} s, {processor:.2f} s of CPU, {megabytes:.0f} MB")
    print(f"  {said.splitlines()[-1]}")
    return seconds, megabytes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("template", help="a template with the parameter `count`")
    template = parser.parse_args().template
    one, _ = apply(template, 1)
    fifty, megabytes = apply(template, 50)
    figures = [
        ("seconds for one", one, MOST_SECONDS_FOR_ONE),
        ("ratio of fifty to one", fifty / one, MOST_RATIO),
        ("peak MB for fifty", megabytes, MOST_MEGABYTES),
    ]
    for what, figure, most in figures:
        print(f"{what}: {figure:.2f} (target {most}: {'met' if figure <= most else 'MISSED'})")
    return int(any(figure > most for _, figure, most in figures))


if __name__ == "__main__":
    sys.exit(main())
