"""Records this version's store in `released/`, for all later versions to open. At a release, run
`python -m tests.unit.store.release VERSION`. A released record is never made again."""

import contextlib
import sqlite3
import sys
from pathlib import Path

from heatlite.testing import Lab

RELEASED = Path(__file__).parent / "released"
PROJECT_ID = "0123456789abcdef0123456789abcdef"
PASSWORD = "correct-horse-battery"
MEMBER = {
    "parameters": {"password": {"type": "string"}},
    "resources": {
        "salt": {"type": "OS::Heat::RandomString"},
        "login": {"type": "OS::Heat::Value", "properties": {"value": {"get_param": "password"}}},
    },
    "outputs": {"login": {"value": {"get_attr": ["login", "value"]}}},
}
GROUP = {
    "count": 2,
    "resource_def": {"type": "member.yaml", "properties": {"password": {"get_param": "password"}}},
}
NESTED = {
    "parameters": {"password": {"type": "string", "hidden": True}},
    "resources": {"group": {"type": "OS::Heat::ResourceGroup", "properties": GROUP}},
    "outputs": {"logins": {"value": {"get_attr": ["group", "login"]}}},
}
INPUTS = {"files": {"member.yaml": MEMBER}, "parameters": {"password": PASSWORD}}
VOLUME = {"resources": {"data": {"type": "OS::Cinder::Volume", "properties": {"size": 1}}}}


def record(version):
    with Lab(project_id=PROJECT_ID) as lab:
        lab.apply(NESTED, name="nested", **INPUTS)
        lab.apply(VOLUME, name="volume")
        with contextlib.closing(sqlite3.connect(lab.folder / "heatlite.db")) as connection:
            (RELEASED / f"{version}.sql").write_text("\n".join(connection.iterdump()) + "\n")
        (RELEASED / f"{version}.test-key").write_bytes((lab.folder / "key").read_bytes())


if __name__ == "__main__":
    record(sys.argv[1])
