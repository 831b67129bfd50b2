"""`Simulator`, through which a test or a command sets up, inspects and disturbs the simulated cloud."""

import contextlib
import os
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

from heatlite.simulator import accounts, directory, identity, regions, seed, services
from heatlite.simulator.api import Refusal, Reply, Request
from heatlite.simulator.clouds import CLOUDS
from heatlite.simulator.faults import Fault
from heatlite.simulator.settings import Knobs, Timings
from heatlite.simulator.state import CloudState, Document, public
from heatlite.simulator.transport import Transport, serve_wsgi

#: Seconds. Dates are in whole seconds, and what a new cloud holds must be older than what users make.
_SEEDED_EARLIER = 60
_FALLIBLE = {
    "clusters": ("create", "update", "delete"),
    "database_instances": ("create", "resize"),
    "workflows": ("run",),
    "servers": ("create", "delete", "resize", "rebuild"),
    "volumes": ("create", "delete", "extend", "attach", "detach", "restore"),
    "snapshots": ("create", "delete"),
    "backups": ("create", "delete"),
    "images": ("create",),
    "dns_zones": ("create", "update", "delete"),
    "shares": ("create", "extend", "delete"),
    "share_access_rules": ("create", "delete"),
    **dict.fromkeys(("loadbalancers", "pools", "members"), ("create", "update", "delete")),
    "zun_containers": ("create", "delete"),
}


@dataclass(frozen=True, slots=True)
class Call:
    """The record of one HTTP call that the simulator received.

    `service` is an official type, such as "block-storage". `path` is what follows the service's
    version, as in "/servers/detail". `status` is 0 if no reply was sent.
    """

    service: str
    method: str
    path: str
    status: int
    time: float
    query: dict[str, list[str]] = field(default_factory=dict)
    body: Any = None


class Simulator:
    """A simulated OpenStack cloud, which is also a WSGI application.

    `path` is its SQLite file, which processes may share. With None the cloud is in memory.

    `sleep` is called before and after each call takes effect. `knobs` holds the quotas, page size,
    microversions and the like. A new file gets `project_id`, or else an id of its own.
    """

    #: Where the cloud is for clients that use `transport`. The name resolves nowhere.
    URL = "http://simulator.invalid"

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        timings: Timings | None = None,
        now: Callable[[], float] = time.time,
        sleep: Callable[[float], object] = time.sleep,
        project_id: str | None = None,
        knobs: Knobs | None = None,
    ) -> None:
        self.calls: list[Call] = []
        self._now, self._sleep = now, sleep
        self._faults: list[Fault] = []
        self._path = path
        self._regions: dict[str, CloudState] = {}
        self._state = CloudState(path, timings or Timings(), knobs or Knobs())
        with self._state.transaction(now() - _SEEDED_EARLIER):
            seed.open_project(self._state, project_id)

    @property
    def project_id(self) -> str:
        return self._state.project_id

    @property
    def knobs(self) -> Knobs:
        return self._state.knobs

    @property
    def timings(self) -> Timings:
        """New timings apply to the work that starts from then on."""
        return self._state.timings

    @timings.setter
    def timings(self, timings: Timings) -> None:
        self._state.timings = timings

    def __call__(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        return serve_wsgi(self._exchange, environ, start_response)

    def transport(self) -> Transport:
        """A `requests` adapter that reaches the simulator in this process."""
        return Transport(self._exchange)

    def close(self) -> None:
        for cloud in (self._state, *self._regions.values()):
            cloud.close()

    def cloud_config(self, url: str = URL, user: str = accounts.USER) -> dict[str, Any]:
        """Return an entry for `clouds.yaml` that logs in to this cloud, by default as `demo`.

        The other users are `alt_demo`, who has a project of its own, `admin`, the service user
        `heatlite`, and `heat_domain_admin` of the domain `heat`.
        """
        login = self.knobs.logins.get(user) or {"auth": accounts.login(user, self.knobs.password)}
        auth = {"auth_url": f"{url.rstrip('/')}/identity/v3", **login["auth"]}
        return {"region_name": identity.REGION, "identity_api_version": "3", **login, "auth": auth}

    def behave_as(self, *clouds: str) -> None:
        """From now on, behave as those production clouds. Raises `ValueError` for an unknown one."""
        for name in clouds:
            if name not in CLOUDS:
                raise ValueError(f"there is no cloud {name!r}; choose from {', '.join(CLOUDS)}")
        for name in dict.fromkeys(clouds):
            CLOUDS[name](self)

    def service_config(self, url: str = URL) -> str:
        """The part of an orchestration service's configuration file that names its users."""
        user = {"auth_type": "password", **self.cloud_config(url, "heatlite")["auth"]}
        groups = {
            "keystone_authtoken": user | {"www_authenticate_uri": user["auth_url"]},
            "trustee": {key: value for key, value in user.items() if "project" not in key},
            "stack_domain": {
                "stack_user_domain_name": "heat",
                "stack_domain_admin": "heat_domain_admin",
                "stack_domain_admin_password": user["password"],
            },
        }
        return "".join(
            f"[{name}]\n" + "".join(f"{key} = {value}\n" for key, value in group.items())
            for name, group in groups.items()
        )

    def publish(self, service_type: str, url: str) -> None:
        """Put another service into the catalog. `%(project_id)s` in its URL is filled in."""
        with self._present() as cloud, cloud.providing():
            directory.publish(cloud, service_type, url)

    def invent(self, noun: str, name: str, region: str | None = None) -> bool:
        """Create an "image", "key pair", "network" or the like of that name, unless one exists.

        Returns False for a noun that `seed.MAKERS` lacks.
        """
        with self._present(self._other_regions().get(region or "")) as cloud:
            return seed.invent(cloud, noun, name)

    def add(self, noun: str, name: str, **fields: Any) -> Document:
        """Create an object as `invent` does, but with chosen fields, and even if the name is taken."""
        with self._present() as cloud, cloud.providing():
            return public(seed.MAKERS[noun][1](cloud, name, **fields))

    def inventory(self) -> dict[str, dict[str, Document]]:
        """Return the objects that users created and that still exist, by kind and id.

        Every kind has an entry.

        A server also shows what it was given: `user_data`, `scheduler_hints`, `admin_pass`...
        What is in another region is listed as "REGION/ID".
        """
        kinds = [kind for api in services.APIS.values() for kind in api.kinds]
        found: dict[str, dict[str, Document]] = {kind: {} for kind in kinds}
        for region, region_id in (("", None), *self._other_regions().items()):
            with self._present(region_id) as cloud:
                for document in cloud.scan(*kinds):
                    if not document.get("_provided"):
                        key = f"{region}/{document['id']}" if region else document["id"]
                        found[document["_kind"]][key] = public(document)
        return found

    def set(self, kind: str, object_id: str, /, **fields: Any) -> None:
        """Overwrite an object's fields, named as in `inventory`.

        A new `status` cancels the object's pending work.
        """
        with self._present() as cloud:
            document = cloud[kind, object_id]
            if "status" in fields:
                cloud.cancel(document)
                if "task_state" in document:
                    document["task_state"] = None
            document.update(fields)

    def remove(self, kind: str, object_id: str) -> None:
        """Make an image, a flavor or the like vanish. Whatever refers to it is left as it is."""
        with self._present() as cloud:
            cloud.remove(cloud[kind, object_id])

    def revoke_tokens(self) -> None:
        with self._present() as cloud:
            for token in cloud.scan("tokens"):
                cloud.remove(token)

    def fail_next(
        self, kind: str, work: str = "create", *, count: int = 1, message: str | None = None
    ) -> None:
        """Make the next operation of that sort be accepted and then fail, as it can in a real cloud.

        "servers" can fail to "create", "delete", "rebuild" (ERROR, with `message` as the fault) or
        "resize" (the old flavor stays). "volumes", "snapshots" and "backups" can fail to "create"
        or "delete", and "volumes" also to "extend", "restore", "attach" or "detach". "images"
        can fail to "create", which is an import.
        "loadbalancers", "pools" and "members" can fail to "create", "update" or "delete",
        and so can "dns_zones" and "clusters".
        "shares" and "share_access_rules" can fail to "create" or "delete",
        and "shares" also to "extend".
        "database_instances" can fail to "create" or "resize", and
        "workflows" to "run".
        """
        if work not in _FALLIBLE.get(kind, ()):
            raise ValueError(f"cannot fail {work!r} of {kind!r}; choose from {_FALLIBLE}")
        usual = "No valid host was found. " if kind == "servers" else "The back end has failed."
        self._state.failures.setdefault((kind, work), []).extend([message or usual] * count)

    def inject(
        self,
        service: str | None = None,
        method: str | None = None,
        path: str | None = None,
        **how: Any,
    ) -> Fault:
        """Inject a fault into the HTTP calls that match, and return it.

        `path` is a regular expression, searched for in `Call.path`.

        Which of them (by default all, until the fault's `remove()`):
            action="resize"     only those with this key in their body
            skip=2, count=1     let two pass, then strike one
            rate=0.1, seed=7    each by chance
        What happens:
            status=503          refused with no effect; also `message` and `retry_after`
            gateway=True        the status is a gateway's: a plain page, with no request id
            drop="before"       the connection is lost, and the call has no effect
            drop="after"        the connection is lost after the call took effect
            lands_after=2.5     the connection is lost (or `status` is sent) at once, and the call
                                takes effect that many seconds later
            latency=0.2         the call takes that much longer, and may time out
        """
        if service is not None and service not in services.APIS:
            raise ValueError(f"there is no service {service!r}; choose from {list(services.APIS)}")
        self._faults.append(Fault(service, method, path, **how))
        return self._faults[-1]

    def clear_faults(self) -> None:
        self._faults.clear()
        self._state.failures.clear()

    @contextlib.contextmanager
    def _present(self, region_id: str | None = None) -> Iterator[CloudState]:
        """Open a transaction on a region's state, with all the work that is due by now done."""
        cloud = self._region(region_id) if region_id else self._state
        with cloud.transaction(self._now()):
            cloud.catch_up()
            yield cloud

    def _other_regions(self) -> dict[str, str]:
        with self._present() as cloud:
            return {region["name"]: region["id"] for region in cloud.scan("other_regions")}

    def _region(self, region_id: str) -> CloudState:
        if region_id not in self._regions:
            number = [*self._other_regions().values()].index(region_id) + 1
            cloud = regions.open_region(self._state, self._path, region_id)
            with cloud.transaction(self._now() - _SEEDED_EARLIER):
                seed.open_project(cloud, self.project_id, number)
            cloud.user_id, self._regions[region_id] = self._state.user_id, cloud
        self._regions[region_id].timings = self.timings
        return self._regions[region_id]

    def _exchange(self, request: Request, timeout: float | None) -> Reply | None:
        """Answer a request under the injected faults.

        None stands for a lost connection. Raises `TimeoutError` if the call takes longer than
        `timeout` seconds.
        """
        latency = self.timings.latency
        fault = None
        for candidate in self._faults:
            if not (fault and candidate.fails) and candidate.strikes(request):
                latency += candidate.latency
                fault = candidate if candidate.fails else fault
        if timeout is not None and latency > timeout:
            self._carry_out(request, Fault(lands_after=latency / 2) if fault is None else fault)
            self._record(request, None)
            self._sleep(timeout)
            raise TimeoutError("timed out")
        self._sleep(latency / 2)
        reply = self._carry_out(request, fault)
        self._record(request, reply)
        self._sleep(latency / 2)
        return reply

    def _carry_out(self, request: Request, fault: Fault | None) -> Reply | None:
        token_id, token = request.headers.get("x-auth-token", ""), None
        if request.region:
            with self._present() as home:
                if not home.get("other_regions", request.region):
                    return services.refuse(request, Refusal(404, "There is no such region."))
                token = home.get("tokens", token_id)
        with self._present(request.region) as cloud:
            if request.region:
                regions.mirror_token(cloud, token_id, token)
            if fault is None:
                return services.answer(cloud, request)
            if fault.lands_after is not None or fault.drop == "after":
                services.answer_later(cloud, request, fault.lands_after or 0)
        if not fault.status:
            return None
        status = HTTPStatus(fault.status)
        if fault.gateway:
            page = fault.message or f"{fault.status} {status.phrase}"
            reply = Reply(fault.status, page, from_gateway=True)
        else:
            refusal = Refusal(fault.status, fault.message or status.description)
            reply = services.refuse(request, refusal)
        if fault.retry_after is not None:
            reply.headers["Retry-After"] = str(fault.retry_after)
        return reply

    def _record(self, request: Request, reply: Reply | None) -> None:
        if self.knobs.record_calls:
            what = (request.service, request.method, request.path, reply.status if reply else 0)
            self.calls.append(Call(*what, self._now(), request.query, request.body))
