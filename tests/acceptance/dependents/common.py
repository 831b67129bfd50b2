"""What the checks of Magnum, Tacker, Rally and TripleO share."""

import argparse
import contextlib
import os
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import openstack
from keystoneauth1.session import Session

_PATIENCE = 1200


def expect(what: str, expected: Any, found: Any) -> None:
    """Print the check, or exit with 1 if it fails."""
    if found != expected:
        sys.exit(f"{what}: expected {expected!r}, found {found!r}")
    print(f"{what}: {found}", flush=True)


def until(what: str, is_done: Callable[[], bool]) -> None:
    give_up = time.monotonic() + _PATIENCE
    while not is_done():
        if time.monotonic() > give_up:
            sys.exit(f"{what} took over {_PATIENCE} s")
        time.sleep(3)


def connect(variable: str = "HEATLITE_TEST_CLOUD") -> Any:
    """Log in to the entry of clouds.yaml that the variable names."""
    return openstack.connect(cloud=os.environ.get(variable) or sys.exit(f"set {variable}"))


def add_endpoint(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--endpoint", help="the service's URL, without /v1, if not the catalog's")


@contextlib.contextmanager
def orchestrated_by(endpoint: str | None, cloud: Any) -> Iterator[None]:
    """Have every client in this process find the service at `endpoint`, which must be heatlite."""
    look_up = Session.get_endpoint

    def get_endpoint(session: Session, auth: Any = None, **wanted: Any) -> Any:
        if endpoint and wanted.get("service_type") == "orchestration":
            return f"{endpoint}/v1/{cloud.current_project_id}"
        return look_up(session, auth, **wanted)

    with mock.patch.object(Session, "get_endpoint", get_endpoint):
        info = cloud.session.get("/build_info", endpoint_filter={"service_type": "orchestration"})
        if "heatlite" not in info.text:
            sys.exit("the orchestration endpoint is not heatlite's")
        yield


@contextlib.contextmanager
def unpacked(folder: Path, project: str) -> Iterator[Path]:
    """A temporary copy of the project's sdist in `folder`, since wheels lack the samples."""
    [archive] = folder.glob(f"{project}*.tar.gz")
    with tempfile.TemporaryDirectory() as scratch:
        with tarfile.open(archive) as tar:
            tar.extractall(scratch, filter="data")
        [top] = Path(scratch).iterdir()
        yield top
