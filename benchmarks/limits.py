"""Input past a limit must be refused by the command within 2 s and under a 1 GB memory cap.

python -m benchmarks.limits
"""

import resource
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import HEATLITE, cost
from tests.unit.template.excesses import EXCESSES

SECONDS = 2
MEMORY = 10**9
GIVE_UP_SECONDS = 10


def cap() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (GIVE_UP_SECONDS, GIVE_UP_SECONDS))


def refuses(arguments: list[str], folder: str, option: str) -> bool:
    """Judges processor time, which other work on the machine does not inflate."""
    run = cost([HEATLITE, *arguments], check=False, cwd=folder, preexec_fn=cap)
    named = run.status == 2 and "limit" in run.said and option in run.said
    verdict = "ok" if run.cpu <= SECONDS else "SLOW"
    print(
        f"  {arguments[0]:9}{run.cpu:5.2f} s CPU {run.seconds:5.2f} s wall {run.megabytes:4.0f} MB"
        f"  {verdict if named else f'NOT REFUSED {run.said[-200:]!r}'}"
    )
    return named and run.cpu <= SECONDS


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
