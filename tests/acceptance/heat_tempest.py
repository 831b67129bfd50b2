"""Runs heat-tempest-plugin's API and functional tests against the catalog's orchestration endpoint.

HEATLITE_TEST_CLOUD and HEATLITE_TEST_ADMIN_CLOUD name a member's and an administrator's entry in
clouds.yaml. The endpoint must be heatlite's, with `[api] hidden_stack_tags = hidden`. It fails if
a test fails that Heat passes. Arguments are regular expressions that choose tests.

The plugin's scenario tests are never run, since they send traffic to the servers' addresses.
"""

import collections
import importlib.util
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import openstack
import subunit
import testtools

_SHARED = Path(os.environ.get("HEATLITE_SHARED", Path(__file__).parents[3] / "shared"))
_PREFIX = "heat_tempest_plugin.tests."
_NEVER = r"\.scenario\.|test_event_sinks|Zaqar"
_OUTCOMES = {"success": "ok", "skip": "skipped"}
_STESTR = """[DEFAULT]
test_path = {site}/heat_tempest_plugin/tests
top_dir = {site}
group_regex = heat_tempest_plugin\\.tests\\.api\\.test_heat_api(?:\\.|_)([^_]+)
"""
_TEMPEST = """[heat_plugin]
auth_url = {member[auth_url]}
username = {member[username]}
password = {member[password]}
project_name = {member[project_name]}
admin_username = {admin[username]}
admin_password = {admin[password]}
user_domain_id = default
project_domain_id = default
region = {region}
image_ref = cirros
minimal_image_ref = cirros
instance_type = m1.tiny
minimal_instance_type = m1.nano
fixed_network_name = private
fixed_subnet_name = private-subnet
network_for_ssh = private
hidden_stack_tag = hidden
build_interval = 1
build_timeout = 240
skip_scenario_tests = true
[heat_features_enabled]
stack_cancel = true
[service_available]
heat = true
"""


def run(folder: Path, chosen: list[str]) -> dict[str, str]:
    member, admin = (
        openstack.connect(os.environ[name])
        for name in ("HEATLITE_TEST_CLOUD", "HEATLITE_TEST_ADMIN_CLOUD")
    )
    if "heatlite" not in member.orchestration.get("/build_info").text:
        sys.exit("the catalog's orchestration endpoint is not heatlite's")
    site = Path(importlib.util.find_spec("heat_tempest_plugin").origin).parents[1]
    (folder / ".stestr.conf").write_text(_STESTR.format(site=site))
    who = {"member": member.auth, "admin": admin.auth, "region": member.config.region_name}
    (folder / "tempest.conf").write_text(_TEMPEST.format(**who))
    stestr = [sys.executable, "-m", "stestr"]
    options = {"cwd": folder, "env": os.environ | {"TEMPEST_CONFIG_DIR": str(folder)}}
    subprocess.run(
        [*stestr, "run", "--concurrency=3", "--suppress-attachments", f"--exclude-regex={_NEVER}"]
        + (chosen or [r"tests\.(api|functional)\."]),
        **options,
    )
    outcomes = {}

    def note(test: dict) -> None:
        outcomes[test["id"].partition("[")[0]] = _OUTCOMES.get(test["status"], "failed")

    with subprocess.Popen(
        [*stestr, "last", "--subunit"], stdout=subprocess.PIPE, **options
    ) as last:
        result = testtools.StreamToDict(note)
        result.startTestRun()
        subunit.ByteStreamToStreamResult(last.stdout, non_subunit_name="stdout").run(result)
        result.stopTestRun()
    return {name.removeprefix(_PREFIX): outcome for name, outcome in outcomes.items()}


def main() -> int:
    lines = (_SHARED / "conformance" / "tempest.tsv").read_text().splitlines()
    heats = dict(line.removeprefix(_PREFIX).split("\t") for line in lines)
    with tempfile.TemporaryDirectory() as folder:
        ours = run(Path(folder), sys.argv[1:])
    names = ours if sys.argv[1:] else heats | ours
    behind = [name for name in names if heats.get(name) == "ok" != ours.get(name)]
    for who, outcomes in (("Heat", heats), ("heatlite", ours)):
        print(who, dict(collections.Counter(outcomes.values())))
    for name in behind:
        print("Heat passes, and heatlite does not:", name)
    return bool(behind or not ours)


if __name__ == "__main__":
    sys.exit(main())
