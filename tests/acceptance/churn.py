"""Load on a service that is being broken, and the audit of what the cloud holds afterwards."""

import contextlib
import random
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import requests

from benchmarks.service import machine

_SECONDS = {"BOOT": 6, "VOLUME": 2, "ATTACH": 2, "ACTION": 6, "DETACH": 3, "DELETE": 3}
#: Variables for `heatlite simulator`.
TIMINGS = {f"OS_SIMULATOR__{name}": str(seconds) for name, seconds in _SECONDS.items()}
#: Seconds over which a round's requests begin, that a client waits for one engine, and in all.
STAGGER, REPLY, PATIENCE = 6, 30, 240
KINDS = {
    "OS::Nova::Server": "servers",
    "OS::Cinder::Volume": "volumes",
    "OS::Neutron::Port": "ports",
}
#: By kind and then by id.
Objects = dict[str, dict[str, Any]]


def until(condition: Callable[[], Any], pause: float) -> Any:
    give_up = time.monotonic() + PATIENCE
    while not (result := condition()):
        if time.monotonic() > give_up:
            raise TimeoutError(condition.__qualname__)
        time.sleep(pause)
    return result


@dataclass
class Api:
    """As through a load balancer: a request that gets no answer goes again, to any of `urls`."""

    urls: list[str]
    token: str
    project: str

    def ask(self, method: str, path: str, body: Any = None) -> Any:
        def answered() -> list[requests.Response]:
            url = f"{random.choice(self.urls)}/v1/{self.project}{path}"
            headers = {"X-Auth-Token": self.token}
            with contextlib.suppress(requests.RequestException):
                reply = requests.request(method, url, json=body, headers=headers, timeout=REPLY)
                if reply.status_code not in (200, 201, 202, 204, 404, 409, 503):
                    raise RuntimeError(f"{method} {path} gave {reply.status_code}: {reply.text}")
                return [] if reply.status_code == 503 else [reply]
            return []

        return until(answered, 0.3)[0]

    def settled(self, path: str) -> None:
        def is_over() -> bool:
            stack = self.ask("GET", f"{path}?resolve_outputs=false").json()["stack"]
            if stack["stack_status"].endswith("FAILED"):
                raise RuntimeError(f"{path}: {stack['stack_status_reason']}")
            return bool(stack["stack_status"].endswith("COMPLETE"))

        until(is_over, 1)


class Load:
    """A stack is created in one round, updated twice at once in the next, and deleted in the third.

    What was accepted is never asked for again. `objects` gives what the cloud holds of the stacks
    whose names start with `prefix`.
    """

    def __init__(self, api: Api, objects: Callable[[], Objects], prefix: str = "s") -> None:
        self._api, self._objects, self._prefix, self._made = api, objects, prefix, 0
        self.young: list[str] = []
        self.old: list[str] = []
        self._ids: dict[str, set[tuple[str, str]]] = {}

    def round(self, new: int, fault: Callable[[], object] = lambda: None) -> None:
        def soon(step: Callable[[str], str], stack: str) -> str:
            time.sleep(random.uniform(0, STAGGER))
            self._api.settled(path := step(stack))
            return path

        names = [f"{self._prefix}{self._made + number}" for number in range(new)]
        self._made += new
        work = [(self._create, names), (self._update, self.young), (self._delete, self.old)]
        with ThreadPoolExecutor(sum(len(stacks) for _, stacks in work)) as pool:
            steps = [[pool.submit(soon, step, one) for one in stacks] for step, stacks in work]
            time.sleep(random.uniform(0.6, 0.9) * STAGGER)
            fault()
        self.young, self.old, _ = ([one.result() for one in some] for some in steps)

    def faults(self) -> list[str]:
        """Whatever is doubled, leaked, lost, replaced, or not as it was last asked to be."""
        objects, live = self._objects(), self.young + self.old
        listed = {one["id"] for one in self._api.ask("GET", "/stacks").json()["stacks"]}
        faults = [f"stack {one}" for one in listed ^ {path.split("/")[-1] for path in live}]
        for path in live:
            rows = self._api.ask("GET", f"{path}/resources").json()["resources"]
            ids = {row["resource_name"]: row["physical_resource_id"] for row in rows}
            own = {
                (KINDS[row["resource_type"]], row["physical_resource_id"])
                for row in rows
                if row["resource_type"] in KINDS
            }
            volumes = objects.get("volumes", {})
            checks = {
                "replaced": self._ids.setdefault(path, own) == own,
                "size": volumes.get(ids["more"], {}).get("size") == (3 if path in self.old else 1),
                "attachment": volumes.get(ids["volume"], {}).get("status") == "in-use",
            }
            faults += [f"{path}: {name}" for name, holds in checks.items() if not holds]
        stored = {one for path in live for one in self._ids[path]}
        found = {(kind, one) for kind in KINDS.values() for one in objects.get(kind, ())}
        return faults + [f"{kind} {one}" for kind, one in stored ^ found]

    def _create(self, name: str) -> str:
        def path() -> str | None:
            reply = self._api.ask("POST", "/stacks", {"stack_name": name, "template": machine(1)})
            if reply.ok:
                return f"/stacks/{name}/{reply.json()['stack']['id']}"
            # An earlier try may have been accepted, with its answer lost.
            found = self._api.ask("GET", f"/stacks?name={name}").json()["stacks"]
            return f"/stacks/{name}/{found[0]['id']}" if found else None

        return str(until(path, 1))

    def _update(self, path: str) -> str:
        for size in (2, 3):
            self._put(path, machine(size))
        return path

    def _put(self, path: str, template: dict[str, Any]) -> None:
        until(lambda: self._api.ask("PUT", path, {"template": template}).ok, 1)

    def _delete(self, path: str) -> str:
        until(lambda: self._api.ask("DELETE", path).status_code != 409, 1)
        return path
