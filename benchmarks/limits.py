"""Input past a limit must be refused by the command within 2 s and under a 1 GB memory cap.

python -m benchmarks.limits
"""

import os
import resource
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

from tests.unit.template.excesses import EXCESSES

COMMAND = str(Path(sysconfig.get_path("scripts"), "heatlite"))
SECONDS = 2
MEMORY = 10**9
GIVE_UP_SECONDS = 10


def cap() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (GIVE_UP_SECONDS, GIVE_UP_SECONDS))


def refuses(arguments: list[str], folder: str, option: str) -> bool:
    """Judges processor time, which other work on the machine does not inflate."""
    start = time.monotonic()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            [COMMAND, *arguments], cwd=folder, stdout=log, stderr=log, preexec_fn=cap
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        said = log.read()
    seconds = usage.ru_utime + usage.ru_stime
    named = process.returncode == 2 and "limit" in said and option in said
    verdict = "ok" if seconds <= SECONDS else "SLOW"
    print(
        f"  {arguments[0]:9}{seconds:5.2f} s CPU {time.monotonic() - start:5.2f} s wall"
        f" {usage.ru_maxrss // 1024:4} MB  {verdict if named else f'NOT REFUSED {said[-200:]!r}'}"
    )
    return named and seconds <= SECONDS


def main() -> int:
    results = []
    for name, (option, files) in EXCESSES.items():
        if len(sys.argv) > 1 and not any(word in name for word in sys.argv[1:]):
            continue
        print(name)
        with tempfile.TemporaryDirectory() as folder:
            for file, text in files.items():
                Path(folder, file).write_text(text)
            for command in (["validate"], ["apply", "big", "--simulate", "--state-dir", "state"]):
                results.append(refuses([*command, "-t", "t.yaml"], folder, option))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
