"""Measures `heatlite validate`: its start, what it imports, and how it grows with its input.

    python benchmarks/validate.py [--rounds 5]

Times are processor time, the best of the rounds, which other work on the machine inflates least.
"""

import argparse
import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

COMMAND = str(Path(sysconfig.get_path("scripts"), "heatlite"))
TYPICAL = Path(__file__).parents[1] / "examples/cluster.yaml"
BASELINE = [sys.executable, "-c", "import yaml, stevedore, oslo_config.cfg"]
HEAVY = {"eventlet", "novaclient", "cinderclient", "keystoneauth1", "openstack", "sqlalchemy"}
MOST_START = 3
#: For ten times the size, with room for noise.
MOST_GROWTH = 13
PAIR = """\
  volume{n}:
    type: OS::Cinder::Volume
    properties: {{size: 1, name: {{list_join: ["-", [{{get_param: name}}, "{n}"]]}}}}
  server{n}:
    type: OS::Nova::Server
    properties:
      image: cirros
      flavor: m1.tiny
      networks: [{{network: private}}]
      metadata: {{volume: {{get_resource: volume{n}}}, first: {{get_attr: [volume0, size]}}}}
"""


def validate(template: Path) -> list[str]:
    return [COMMAND, "validate", "-t", str(template)]


def generated(folder: str, pairs: int) -> Path:
    path = Path(folder, f"{pairs}.yaml")
    head = "heat_template_version: 2021-04-16\nparameters: {name: {type: string}}\nresources:\n"
    path.write_text(head + "".join(PAIR.format(n=n) for n in range(pairs)))
    return path


def cost(command: list[str]) -> tuple[float, float]:
    """Seconds and megabytes."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def best(commands: list[list[str]], rounds: int) -> list[tuple[float, float]]:
    """The commands take turns, so that all meet the same conditions."""
    runs = [[cost(command) for command in commands] for _ in range(rounds)]
    return [min(costs) for costs in zip(*runs, strict=True)]


def heavy_imports() -> set[str]:
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    log = subprocess.run(
        validate(TYPICAL), env=environment, capture_output=True, text=True, check=True
    ).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    if "yaml" not in imported:
        sys.exit("the imports could not be listed")
    return HEAVY & imported


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    heavy = heavy_imports()
    print(f"heavy imports: {', '.join(sorted(heavy)) or 'none'}")
    (base, _), (typical, _) = best([BASELINE, validate(TYPICAL)], rounds)
    print(f"typical: {typical:.3f} s, {typical / base:.2f} x {base:.3f} s (at most {MOST_START})")
    with tempfile.TemporaryDirectory() as folder:
        least, small, large = best([validate(generated(folder, n)) for n in (1, 500, 5000)], rounds)
    met = not heavy and typical <= MOST_START * base
    for index, unit in enumerate(("s", "MB")):
        growth = (large[index] - least[index]) / (small[index] - least[index])
        print(
            f"2, 1,000, 10,000 resources: {least[index]:.2f}, {small[index]:.2f}, {large[index]:.2f}"
            f" {unit}; {growth:.1f} x beyond the start (at most {MOST_GROWTH})"
        )
        met = met and growth <= MOST_GROWTH
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
