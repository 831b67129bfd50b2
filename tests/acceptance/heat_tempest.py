"""Runs Heat's two public test suites against the catalog's orchestration endpoint: the API and
functional tests of heat-tempest-plugin, and the functional tests in Heat's own tree.

HEATLITE_TEST_CLOUD and HEATLITE_TEST_ADMIN_CLOUD name a member's and an administrator's entry in
clouds.yaml. The endpoint must be heatlite's, with `[api] hidden_stack_tags = hidden`, and with the
address of Swift in `[fetch] allowed_networks`. It fails if a test fails that Heat passes, other than
those in `_UNSAFE`. Arguments are regular expressions that choose tests.

The scenario tests are never run, since they send traffic to the servers' addresses.
"""

import collections
import importlib.util
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import openstack
import subunit
import testtools

_SHARED = Path(os.environ.get("HEATLITE_SHARED", Path(__file__).parents[3] / "shared"))
#: By its package, the file with Heat's results for a suite, and the folder and names of its tests.
_SUITES = {
    "heat_tempest_plugin": ("tempest.tsv", "tests", r"\.tests\.(api|functional)\."),
    "heat_integrationtests": ("integration.tsv", "functional", r"\.functional\."),
}
#: Besides the scenarios, those that need Heat's message bus or `heat-manage`, or Zaqar's WebSocket.
_NEVER = r"\.scenario\.|test_notifications|test_purge|test_event_sinks|Zaqar"
#: These demand that new AvailabilityZones replace a whole group. That would erase all its servers at
#: once, whatever its rolling update says. heatlite replaces only those whose zone is no longer listed.
_UNSAFE = (
    "test_autoscaling.AutoscalingGroupBasicTest.test_update_group_replace",
    "test_instance_group.InstanceGroupBasicTest.test_update_group_replace",
)
#: These skip themselves on a cloud that has Manila.
_WITHOUT_MANILA = ".ServiceBasedExposureTest."
_OUTCOMES = {"success": "ok", "skip": "skipped"}
_STESTR = """[DEFAULT]
test_path = {site}/{package}/{tests}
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


def configuration() -> str:
    """The text of tempest.conf for the cloud."""
    member, admin = (
        openstack.connect(os.environ[name])
        for name in ("HEATLITE_TEST_CLOUD", "HEATLITE_TEST_ADMIN_CLOUD")
    )
    if "heatlite" not in member.orchestration.get("/build_info").text:
        sys.exit("the catalog's orchestration endpoint is not heatlite's")
    return _TEMPEST.format(member=member.auth, admin=admin.auth, region=member.config.region_name)


def run(package: str, folder: Path, chosen: list[str]) -> dict[str, str]:
    """Run one suite in an empty folder, and return the outcome of each test."""
    _, tests, names = _SUITES[package]
    site = Path(importlib.util.find_spec(package).origin).parents[1]
    (folder / ".stestr.conf").write_text(_STESTR.format(site=site, package=package, tests=tests))
    (folder / "tempest.conf").write_text(configuration())
    stestr = [sys.executable, "-m", "stestr"]
    options = {"cwd": folder, "env": os.environ | {"TEMPEST_CONFIG_DIR": str(folder)}}
    # Heat's own suite also loads the plugin's tests.
    wanted = f"^(?={package}{names}).*({'|'.join(chosen)})"
    flags = ["--concurrency=3", "--suppress-attachments", f"--exclude-regex={_NEVER}"]
    subprocess.run([*stestr, "run", *flags, wanted], **options)
    outcomes = {}

    def note(test: dict) -> None:
        # A test with several cases, each named in brackets, fails if one of them does.
        name = re.split(r"[\[(]", test["id"])[0]
        if outcomes.get(name) != "failed":
            outcomes[name] = _OUTCOMES.get(test["status"], "failed")

    with subprocess.Popen(
        [*stestr, "last", "--subunit"], stdout=subprocess.PIPE, **options
    ) as last:
        result = testtools.StreamToDict(note)
        result.startTestRun()
        subunit.ByteStreamToStreamResult(last.stdout, non_subunit_name="stdout").run(result)
        result.stopTestRun()
    return outcomes


def is_excused(name: str, outcome: str | None) -> bool:
    return name.endswith(_UNSAFE) or (outcome == "skipped" and _WITHOUT_MANILA in name)


def main(chosen: list[str]) -> int:
    if not (_SHARED / "conformance").is_dir():
        print("Skipped: HEATLITE_SHARED must name the folder that holds Heat's results.")
        return 0
    report, behind, count = [], [], 0
    for package, (results, _, _) in _SUITES.items():
        lines = (_SHARED / "conformance" / results).read_text().splitlines()
        heats = dict(line.split("\t") for line in lines)
        with tempfile.TemporaryDirectory() as folder:
            ours = run(package, Path(folder), chosen)
        count += len(ours)
        for who, outcomes in (("Heat", heats), ("heatlite", ours)):
            report.append(f"{package}: {who} {dict(collections.Counter(outcomes.values()))}")
        behind += [
            name
            for name in (ours if chosen else heats)
            if heats.get(name) == "ok" != ours.get(name) and not is_excused(name, ours.get(name))
        ]
    report += [f"Heat passes, and heatlite does not: {name}" for name in behind]
    print(*report, sep="\n")
    return bool(behind or not count)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
