"""Builds and publishes the document that os-collect-config polls on a server.

The document holds the server's metadata and its software deployments.
"""

import contextlib
import hashlib
import json
from typing import Any
from urllib.parse import unquote, urlsplit

from heatlite.plugin import (
    CloudError,
    Conflict,
    HeatResource,
    InvalidValue,
    Marker,
    NotFound,
    NotKnownYet,
    Resource,
    is_known,
    patiently,
)
from heatlite.scheduler import Task, sleep, wall_time

SWIFT = "POLL_TEMP_URL"
_COLLECTORS = {"POLL_SERVER_CFN": "cfn", "POLL_SERVER_HEAT": "heat", "ZAQAR_MESSAGE": "zaqar"}
#: The header that marks a container made for feeds. The last server to leave deletes it.
_FOR_FEEDS = "x-container-meta-heatlite-feeds"
#: The agent skips a document whose Last-Modified, in whole seconds, it has seen already.
_BETWEEN_WRITES = 1.0


class Feed:
    """The document that one server's agent polls.

    Its deployments are stored with the server resource, so that those of all nested stacks meet in one
    place. In Swift and Zaqar the document goes to each place that the server has ever been told to
    poll, since only the old place can tell its agent of a new one.
    """

    #: Begins the key, for `once`, of each container that it makes.
    KEY = "container:"

    def __init__(self, server: Resource) -> None:
        self._server = server
        self._host = server.host

    @property
    def is_wanted(self) -> bool:
        """Whether the server has an agent that polls, as its `user_data_format` says."""
        return bool(self._server.props.user_data_format == "SOFTWARE_CONFIG")

    @property
    def is_in_swift(self) -> bool:
        return self.is_wanted and self._transport == SWIFT

    @property
    def is_served(self) -> bool:
        """Whether the transport works here. All but Swift need the service."""
        collector = _COLLECTORS.get(self._transport)
        return collector is None or self._host.signal_url(collector) is not None

    @property
    def is_open(self) -> bool:
        """Whether the guest would see a deployment that is posted now."""
        if self.is_in_swift:
            return bool(self._places)
        return self.is_wanted and self.is_served and not self._server.recall("feed_elsewhere")

    @property
    def deployments(self) -> dict[str, Any]:
        """The derived configurations, by their deployments' ids."""
        return self._host.signal_data.get("deployments", {})

    def agent_settings(self) -> dict[str, Any]:
        """Return the settings of os-collect-config, which say where to poll and how to log in."""
        if not self.is_wanted:
            return {}
        source: dict[str, Any] = {}
        if self.is_in_swift:
            source["request"] = {"metadata_url": self._server.recall("feed_url")}
        elif url := self._host.signal_url(collector := _COLLECTORS[self._transport]):
            stack, name = self._host.stack_name, self._server.name
            where = {
                "cfn": {"metadata_url": url, "stack_name": stack, "path": f"{name}.Metadata"},
                "heat": {"stack_id": f"{stack}/{self._host.stack_id}", "resource_name": name},
                "zaqar": {"queue_id": self._server.recall("feed_queue")},
            }
            source[collector] = where[collector] | self._host.api.credentials(collector)
        own = (self._host.metadata or {}).get("os-collect-config")
        collectors = ["ec2", *source, "local"]
        return {**(own if isinstance(own, dict) else {}), "collectors": collectors, **source}

    def document(self) -> dict[str, Any]:
        published = self._host.api.deployed_to(self._server.physical_id or "")
        by_id = published | self.deployments
        return {
            **(self._host.metadata or {}),
            "deployments": sorted(by_id.values(), key=lambda one: one["name"] or ""),
            "os-collect-config": self.agent_settings(),
        }

    def check(self) -> None:
        """Raise `InvalidValue` if the agent could not use the transport."""
        if self._needs_login:
            self._host.api.credentials(_COLLECTORS[self._transport])
        if self.is_in_swift and not self._server.cloud.has("object-store"):
            cause = f"{SWIFT} needs the object-store service (Swift), which this cloud lacks"
        elif self.deployments and not (self.is_served or self._server.recall("feed_imported")):
            cause = f"the server has deployments, and nothing serves {self._transport}: use {SWIFT}"
        else:
            return
        raise InvalidValue(cause, "software_config_transport")

    def cannot_move_to(self, after: Any) -> bool:
        """Whether the agent could never learn of the new transport, since the old one is unserved."""
        if not self.is_wanted or self.is_served:
            return False
        if not is_known(after.software_config_transport):
            raise NotKnownYet
        return bool(after.software_config_transport == SWIFT)

    def claims(self) -> set[str]:
        """Claim the Swift object, if the template names one: two servers cannot poll the same."""
        try:
            named = self._server.props.deployment_swift_data
            is_named = bool(self.is_in_swift and named.container and named.object)
        except NotKnownYet:
            return set()
        return {_claim(named.container, named.object)} if is_named else set()

    def open(self) -> Task:
        """Bring the feed in line with the server's properties and metadata."""
        if self._needs_login:
            self._host.api.issue_login()
        is_in_zaqar = self.is_wanted and _COLLECTORS.get(self._transport) == "zaqar"
        if is_in_zaqar and (queue := self._host.api.queue(self._host.unique_id)):
            queue.create()
            self._server.remember("feed_queue", self._host.unique_id)
        if self.is_in_swift:
            named = self._server.props.deployment_swift_data
            # An adoption changes the physical name.
            own = self._host.data.setdefault("feed_name", self._server.physical_name)
            container, name = named.container or own, named.object or own
            objects = self._server.cloud.objects
            yield from objects.in_turn(container, self._enter(container, name))
        yield from self._publish()

    def adopt(self) -> None:
        """Disown an adopted server's agent, whose credentials were issued for another resource."""
        if not self._places and self._host.api.query_url():
            self.disown()

    def take_over(self, in_heat: HeatResource) -> None:
        """Keep serving the agent that Heat set up, with the deployments that it has had so far."""
        if not self.is_wanted:
            return
        server, metadata = self._server, in_heat.polled_metadata()
        settings = metadata.get("os-collect-config") or {}
        collector = "request" if self.is_in_swift else _COLLECTORS.get(self._transport)
        # Heat's queues are in a project of its own.
        if collector == "zaqar" or not settings.get(collector):
            self.disown()
            return
        # Some hooks undo a deployment that is no longer listed.
        listed = metadata.get("deployments") or ()
        self._host.signal_data["deployments"] = {one["id"]: one for one in listed}
        server.remember("feed_imported", True)
        if self.is_in_swift:
            self._take_over_object(settings["request"]["metadata_url"])

    def assign(self, derived_id: str, deployment_id: str) -> None:
        """Link an entry imported from Heat to its deployment, so that the next run replaces it."""
        if derived_id in self.deployments:
            self.deployments[deployment_id] = self.deployments.pop(derived_id)
            self._host.save()

    def disown(self) -> None:
        """Record that the agent polls somewhere else, so that a deployment fails and does not wait."""
        if self.is_wanted:
            self._server.remember("feed_elsewhere", True)

    def renew(self) -> Task:
        """Write the document again, if heatlite writes it or has imported it.

        Otherwise do nothing.
        """
        if self._is_pushed or self._server.recall("feed_imported"):
            yield from self.open()

    def post(self, deployment_id: str, derived: dict[str, Any]) -> Task:
        self._host.signal_data["deployments"] = {**self.deployments, deployment_id: derived}
        self._host.save()
        yield from self._publish()

    def withdraw(self, deployment_id: str) -> Task:
        self.deployments.pop(deployment_id, None)
        self._host.save()
        # Without the store's key there is nothing to publish from, and the URL is lost too.
        if self._is_pushed:
            with contextlib.suppress(NotFound):
                yield from self._publish()

    def close(self) -> Task:
        """Delete the document from Swift, with any container that was made for it and is now empty."""
        for container in {*self._made, *(container for container, _ in self._places)}:
            yield from self._server.cloud.objects.in_turn(container, self._leave(container))

    def release(self, contested: set[str]) -> None:
        """Remove the contested object.

        Its container stays, since a rollback needs the URL's key.
        """
        for container, name in self._places:
            if _claim(container, name) in contested:
                self._server.cloud.objects.remove(container, name)
                self._host.data.pop("feed_digest", None)
                kept = [place for place in self._places if place != [container, name]]
                self._server.remember("feed_places", kept)

    def mark(self) -> None:
        """Update the markers of its containers to the server's present stack and path."""
        stack, path = self._host.root_stack_name, self._host.path
        for container in self._made:
            self._server.cloud.objects.move_markers(container, stack, path)

    def retain(self) -> None:
        objects = self._server.cloud.objects
        for container in self._made:
            if found := objects.get(container):
                objects.unmark(container, *found["markers"])
                self._host.leaves(container)

    def find(self, marker: Marker, key: str) -> str | None:
        return self._server.cloud.objects.marked(key.removeprefix(self.KEY), marker)

    @property
    def _needs_login(self) -> bool:
        return self.is_wanted and _COLLECTORS.get(self._transport) in ("heat", "zaqar")

    @property
    def _is_pushed(self) -> bool:
        """Whether the engine writes the document somewhere, rather than serving it on request."""
        return bool(self._server.recall("feed_url") or self._server.recall("feed_queue"))

    @property
    def _made(self) -> list[str]:
        return [name for key, name in self._server.made().items() if key.startswith(self.KEY)]

    @property
    def _transport(self) -> str:
        if not is_known(transport := self._server.props.software_config_transport):
            raise NotKnownYet
        return str(transport)

    @property
    def _places(self) -> list[list[str]]:
        """The container and the object name of each place in Swift that the document goes to."""
        return list(self._server.recall("feed_places", []))

    def _take_over_object(self, url: str) -> None:
        server, path = self._server, unquote(urlsplit(url).path)
        named = server.props.deployment_swift_data
        name = named.object or path.rpartition("/")[2]
        container = path.removesuffix(f"/{name}").rpartition("/")[2]
        server.remember("feed_places", [[container, name]])
        server.remember("feed_heats_container", None if named.container else container)
        server.remember("feed_url", url, secret=True)

    def _enter(self, container: str, name: str) -> Task:
        """Start publishing to that Swift object, creating its container if that is missing."""
        server, objects = self._server, self._server.cloud.objects
        if [container, name] not in self._places:
            if (key := self.KEY + container) in self._host.intents or not objects.get(container):
                server.once(lambda marker: objects.create(container, marker), key)
                objects.update(container, {_FOR_FEEDS: "true"})
            elif any(one["name"] == name for one in objects.listing(container, name)):
                raise CloudError(f"there is already an object {name!r} in container {container!r}")
            server.remember("feed_places", [*self._places, [container, name]])
        server.remember("feed_url", objects.temporary_url(container, name, "GET"), secret=True)
        # Write at once, or another server could find the container empty and delete it.
        yield from self._publish()

    def _leave(self, container: str) -> Task:
        """Delete the document from that container, and the container if it is ours and now empty."""
        objects = self._server.cloud.objects
        names = {name for where, name in self._places if where == container}
        for name in names:
            objects.remove(container, name)
        with contextlib.suppress(NotFound, Conflict):
            own = [*self._made, self._server.recall("feed_heats_container")]
            is_ours = container in own or _FOR_FEEDS in objects.show(container)["headers"]
            # A listing may still show what has just been removed.
            if is_ours and all(one["name"] in names for one in objects.listing(container)):
                yield from patiently(lambda: objects.delete(container))
        self._host.data.pop("feed_digest", None)
        self._host.data["feed_places"] = [one for one in self._places if one[0] != container]
        self._server.forget(self.KEY + container)

    def _publish(self) -> Task:
        """Write the document, one writer at a time.

        One write covers all changes that were waiting.
        """
        if self._places or self._server.recall("feed_queue"):
            yield from self._server.cloud.objects.in_turn(self._host.unique_id, self._write())

    def _write(self) -> Task:
        server = self._server
        if _digest(self._content()) == server.recall("feed_digest"):
            return
        # None means that a write was interrupted at an unknown time.
        written = server.recall("feed_written", 0)
        age = 0 if written is None else max(wall_time() - written, 0)
        yield from sleep(_BETWEEN_WRITES - age)
        self._host.data.update(feed_digest=None, feed_written=None)
        self._host.save()
        content = self._content()
        for container, name in self._places:
            headers = {"Content-Type": "application/json"}
            server.cloud.objects.write(container, name, content, headers)
        if (name := server.recall("feed_queue")) and (queue := self._host.api.queue(name)):
            queue.post([json.loads(content)])
        self._host.data.update(feed_digest=_digest(content), feed_written=wall_time())
        self._host.save()

    def _content(self) -> bytes:
        return json.dumps(self.document()).encode()


def _claim(container: str, name: str) -> str:
    return f"object:{container}/{name}"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
