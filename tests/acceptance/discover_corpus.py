"""Builds each `valid` row of a corpus with `--simulate`, abandons it, and discovers it again.

A row comes round if a new stack takes over every object of the kinds that `discover` covers, with no
changing call, and then has an empty plan and no drift. The secrets that `discover` does not write are
given as parameters. A row that builds only other kinds, such as Keystone's, proves little by an empty
plan, so it is counted apart. Each row that does not come round is printed with its cause. The exit
status is 1 if fewer than 95% of the rows with covered objects do.
"""

import collections
import contextlib
import sys
import tempfile
from pathlib import Path

import yaml

from heatlite.scheduler import FakeClock
from heatlite.simulator import Simulator
from heatlite.template.faults import TemplateError
from tests.acceptance.calls import changing_calls
from tests.acceptance.corpus import chosen_rows, heatlite
from tests.acceptance.made_up import made_up_values

PASSED, FAILED = "came round", "did not come round"
OTHER_KINDS = "build only kinds that are not covered, and have an empty plan and no drift"
NOT_BUILT, NO_OBJECTS = "could not be built", "build no cloud object"
FILES = ("template", "moves")
#: The simulator's names for the kinds of which each object must get a resource.
COVERED = (
    *("networks", "subnets", "routers", "security_groups", "floatingips", "servers"),
    *("server_groups", "keypairs", "volumes", "loadbalancers", "listeners", "pools", "members"),
    *("healthmonitors", "l7policies", "l7rules", "dns_zones", "recordsets", "containers"),
)


def objects_in(folder: str) -> dict[str, dict]:
    with contextlib.closing(Simulator(Path(folder, "simulator.db"))) as cloud:
        return {kind: found for kind, found in cloud.inventory().items() if found}


def try_row(template: str, environment: str) -> tuple[str, str]:
    """The outcome and its cause."""
    inputs = ["-t", template, *(["-e", environment] if environment else [])]
    try:
        values = made_up_values(template, [environment] if environment else [])
    except TemplateError:
        return NOT_BUILT, ""
    for name, value in values.items():
        inputs += ["-P", f"{name}={value}"]
    with tempfile.TemporaryDirectory() as folder, FakeClock():
        where = ["--simulate", "--state-dir", folder]
        if heatlite("apply", "built", "--yes", *inputs, *where)[0]:
            return NOT_BUILT, ""
        if not (kinds := objects_in(folder).keys()):
            return NO_OBJECTS, ""
        if cause := come_round(folder, where):
            return FAILED, cause
    if kinds.isdisjoint({*COVERED, "ports", "attachments"}):
        return OTHER_KINDS, f"it builds only {', '.join(kinds)}"
    return PASSED, ""


def come_round(folder: str, where: list[str]) -> str | None:
    """What went wrong between the abandon and the look for drift, if anything."""

    def failure(*command: str) -> str | None:
        status, said = heatlite(*command, *where)
        return f"{command[0]} ended with {status}: {said}" if status else None

    if cause := failure("abandon", "built", "--yes", "--output-file", f"{folder}/abandoned.json"):
        return cause
    before, moves = objects_in(folder), Path(folder, "moves.yaml")
    with changing_calls() as changes:
        if cause := failure("discover", "--out", folder):
            return cause
        inputs = ["found", "-t", f"{folder}/template.yaml", *secret_values(folder, before)]
        cause = (
            failure("apply", *inputs, "--moves", str(moves))
            or failure("plan", *inputs, "--exit-code")
            or failure("drift", "found", "--exit-code")
        )
    if cause or changes:
        return cause or f"the cloud was changed: {changes}"
    taken = {move["id"] for move in yaml.safe_load(moves.read_text()).values()}
    missed = [kind for kind in COVERED if before.get(kind, {}).keys() - taken]
    return f"some {', '.join(missed)} were not discovered" if missed else None


def secret_values(folder: str, objects: dict[str, dict]) -> list[str]:
    """The flags that give metadata, with the secrets in that of servers, as their owner would."""
    template, moves = (yaml.safe_load(Path(folder, f"{x}.yaml").read_text()) for x in FILES)
    flags = ["-e", str(values)] if (values := Path(folder, "values.yaml")).exists() else []
    for name, resource in template.get("resources", {}).items():
        server = objects.get("servers", {}).get(moves[name]["id"])
        metadata = resource["properties"].get("metadata", {}) if server else {}
        for key, value in metadata.get("map_merge", [metadata])[0].items():
            if isinstance(value, dict):
                flags += ["-P", f"{value['get_param']}={server['metadata'][key]}"]
    return flags


def main() -> int:
    counts: collections.Counter[str] = collections.Counter()
    for row in chosen_rows(__doc__):
        outcome, cause = try_row(row["template"], row["environment"])
        counts[outcome] += 1
        if cause:
            lines = "".join(f"\n    {line}" for line in cause.splitlines()[:3])
            print(f"{row['template']} {row['environment']}{lines}", flush=True)
    print(*(f"{count:4} {outcome}" for outcome, count in counts.most_common()), sep="\n")
    built = counts[PASSED] + counts[FAILED]
    print(f"{counts[PASSED]} of the {built} rows with covered objects come round")
    return int(not built or counts[PASSED] < 0.95 * built)


if __name__ == "__main__":
    sys.exit(main())
