"""Has each of Heat's usual clients create, update, wait for and delete a stack.

They use the entry of clouds.yaml that HEATLITE_TEST_CLOUD names, or else `serve --simulate`.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

import openstack

from benchmarks.measure import HEATLITE, server

_PROGRAMS = Path(sys.executable).parent
_FILES = {
    "stack.yaml": """
heat_template_version: 2021-04-16
parameters: {size: {type: number}}
resources:
  disk: {type: disk.yaml, properties: {size: {get_param: size}}}
outputs:
  size: {value: {get_attr: [disk, size]}}
""",
    "disk.yaml": """
heat_template_version: 2021-04-16
parameters: {size: {type: number}}
resources:
  volume: {type: OS::Cinder::Volume, properties: {size: {get_param: size}}}
outputs:
  size: {value: {get_attr: [volume, size]}}
""",
}


def _run(program: str, *arguments: str) -> None:
    done = subprocess.run(
        [_PROGRAMS / program, *arguments], input="", capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{program} failed:\n{done.stdout}{done.stderr}")


def command(name: str, verb: str, size: int) -> None:
    inputs = ["--yes"] if verb == "delete" else ["-t", "stack.yaml", "--parameter", f"size={size}"]
    _run("openstack", "stack", verb, "--wait", *inputs, name)


def sdk(name: str, verb: str, size: int) -> None:
    inputs = {} if verb == "delete" else {"template_file": "stack.yaml", "size": size}
    getattr(openstack.connect(), f"{verb}_stack")(name, wait=True, **inputs)


def ansible(name: str, verb: str, size: int) -> None:
    inputs = {"template": "stack.yaml", "parameters": {"size": size}}
    task = {"name": name, "wait": True} | ({"state": "absent"} if verb == "delete" else inputs)
    python = f"ansible_python_interpreter={sys.executable}"
    _run(
        "ansible", "localhost", "-e", python, "-m", "openstack.cloud.stack", "-a", json.dumps(task)
    )


@contextlib.contextmanager
def _simulated() -> Iterator[None]:
    clouds = Path("state/clouds.yaml")
    serve = [HEATLITE, "serve", "--simulate", "--state-dir", clouds.parent]
    with server(serve, clouds.exists, Path("log")):
        os.environ.update(OS_CLIENT_CONFIG_FILE=str(clouds), OS_CLOUD="simulated")
        yield


def main() -> None:
    with contextlib.ExitStack() as opened:
        opened.enter_context(contextlib.chdir(opened.enter_context(tempfile.TemporaryDirectory())))
        for file, text in _FILES.items():
            Path(file).write_text(text)
        if real := os.environ.get("HEATLITE_TEST_CLOUD"):
            os.environ["OS_CLOUD"] = real
        else:
            opened.enter_context(_simulated())
        cloud = openstack.connect()
        if "heatlite" not in cloud.orchestration.get("/build_info").text:
            sys.exit("the catalog's orchestration endpoint is not heatlite's")
        for client in (command, sdk, ansible):
            name = f"clients-{uuid.uuid4().hex[:8]}"
            # The second update changes nothing, as Ansible's does on most runs.
            for verb, size in (("create", 1), ("update", 2), ("update", 2), ("delete", 0)):
                client(name, verb, size)
                stack = cloud.get_stack(name)
                found = stack and (stack.status, int(stack.outputs[0]["output_value"]))
                if found != (None if verb == "delete" else (f"{verb.upper()}_COMPLETE", size)):
                    sys.exit(f"after the {verb} by {client.__name__}, the stack is {found}")
            print(f"{client.__name__}: created, updated twice and deleted")


if __name__ == "__main__":
    main()
