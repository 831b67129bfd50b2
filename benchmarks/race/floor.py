"""The floor: only the calls that the fleet needs, each the moment that it can be made.

It has no template, no store and no care for failures. It learns of progress as cheaply as the APIs
allow, with one list for all who wait on a service.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import requests

AGENT = "floor"
#: From the end of one list to the next. Lists that follow more closely slow the cloud down.
_POLL = 0.3
_PATIENCE = 600


class _Service:
    def __init__(self, connection: Any, kind: str, version: str = "", listed: str = "") -> None:
        self._url = connection.session.get_endpoint(service_type=kind).rstrip("/")
        self._http = requests.Session()
        self._http.trust_env = False
        self._http.mount("http://", requests.adapters.HTTPAdapter(pool_maxsize=100))
        self._http.headers.update({"X-Auth-Token": connection.auth_token, "User-Agent": AGENT})
        if version:
            self._http.headers["OpenStack-API-Version"] = version
        self._listed = listed
        self._news = threading.Condition()
        self._is_listing = False
        self._seen: dict[str, str] = {}
        self._seen_at = self._due = 0.0

    def call(self, method: str, path: str, body: Any = None) -> Any:
        reply = self._http.request(method, self._url + path, json=body, timeout=_PATIENCE)
        reply.raise_for_status()
        return reply.json() if reply.content else None

    def wait(self, object_id: str, status: str | None) -> None:
        """None is the status of an object that is gone."""
        began = time.monotonic()
        with self._news:
            while self._seen_at <= began or self._seen.get(object_id) != status:
                if time.monotonic() > began + _PATIENCE:
                    raise TimeoutError(f"{object_id} is {self._seen.get(object_id)}, not {status}")
                if not self._is_listing:
                    self._is_listing = True
                    threading.Thread(target=self._list).start()
                self._news.wait(_PATIENCE)

    def _list(self) -> None:
        time.sleep(max(0, self._due - time.monotonic()))
        began = time.monotonic()
        found = self.call("GET", f"/{self._listed}/detail")[self._listed]
        with self._news:
            self._seen, self._seen_at = {one["id"]: one["status"] for one in found}, began
            self._is_listing, self._due = False, time.monotonic() + _POLL
            self._news.notify_all()


def _together(*steps: Callable[[], Any]) -> list[Any]:
    with ThreadPoolExecutor(len(steps)) as pool:
        return list(pool.map(lambda step: step(), steps))


class Fleet:
    def __init__(self, connection: Any) -> None:
        self._nova = _Service(connection, "compute", "compute 2.96", "servers")
        self._cinder = _Service(connection, "block-storage", "volume 3.71", "volumes")
        self._glance = _Service(connection, "image")
        self._neutron = _Service(connection, "network")
        self._members: list[tuple[str, list[str]]] = []

    def create(self, count: int) -> None:
        images, flavors, networks = _together(
            lambda: self._glance.call("GET", "/v2/images?name=cirros")["images"],
            lambda: self._nova.call("GET", "/flavors")["flavors"],
            lambda: self._neutron.call("GET", "/v2.0/networks?name=private")["networks"],
        )
        server = {
            "name": "floor",
            "imageRef": images[0]["id"],
            "flavorRef": next(one["id"] for one in flavors if one["name"] == "m1.tiny"),
            "networks": [{"uuid": networks[0]["id"]}],
        }
        self._members = _together(*[lambda: self._build(server)] * count)

    def delete(self) -> None:
        """A deleted server lets go of its volumes, so nothing needs to be detached."""
        _together(*(lambda member=member: self._remove(*member) for member in self._members))

    def _build(self, server: dict[str, Any]) -> tuple[str, list[str]]:
        def boot() -> str:
            made = self._nova.call("POST", "/servers", {"server": server})["server"]["id"]
            self._nova.wait(made, "ACTIVE")
            return str(made)

        def make_volume() -> str:
            made = self._cinder.call("POST", "/volumes", {"volume": {"size": 1}})["volume"]["id"]
            self._cinder.wait(made, "available")
            return str(made)

        def attach(volume_id: str) -> None:
            body = {"volumeAttachment": {"volumeId": volume_id}}
            self._nova.call("POST", f"/servers/{server_id}/os-volume_attachments", body)
            self._cinder.wait(volume_id, "in-use")

        server_id, *volumes = _together(boot, make_volume, make_volume)
        _together(*(lambda one=one: attach(one) for one in volumes))
        return server_id, volumes

    def _remove(self, server_id: str, volumes: list[str]) -> None:
        def remove_volume(volume_id: str) -> None:
            self._cinder.wait(volume_id, "available")
            self._cinder.call("DELETE", f"/volumes/{volume_id}")
            self._cinder.wait(volume_id, None)

        self._nova.call("DELETE", f"/servers/{server_id}")
        removals = (lambda one=one: remove_volume(one) for one in volumes)
        _together(lambda: self._nova.wait(server_id, None), *removals)
