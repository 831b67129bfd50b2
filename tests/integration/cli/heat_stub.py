"""As much of Heat's API as an import reads, in this process."""

import copy
import json
import uuid
from urllib.parse import parse_qs, unquote, urlsplit

import mock

from heatlite.simulator.api import Reply
from heatlite.simulator.transport import Transport

URL = "http://heat.invalid/v1/0123456789abcdef0123456789abcdef"


class HeatStub:
    """`ids` holds the physical id of each resource by its path, and `attributes` their values."""

    def __init__(self, name, template, ids, files=None, environment=None, hidden=()):
        self.template, self.ids, self.files = template, ids, files or {}
        self.environment, self.hidden = environment or {}, hidden
        self.attributes, self.states, self.outputs, self.methods = {}, {}, {}, set()
        #: By path: what each server's agent polls. And the paths of the stacks that were abandoned.
        self.metadata, self.abandoned = {}, []
        #: Heat has one option for both export and abandon.
        self.exports, self.updated_time, self.revision = True, None, "unknown"
        nested = {path.rpartition(".")[0] for path in ids}
        self.stacks = {p: (f"{name}-{p}" if p else name, str(uuid.uuid4())) for p in nested}

    def serving(self):
        """Requests for any other host still reach the simulator."""
        send = Transport.send

        def route(transport, request, **options):
            if request.url.startswith(URL):
                self.methods.add(request.method)
                transport = Transport(lambda *_: self._answer(request.url.removeprefix(URL)))
            return send(transport, request, **options)

        return mock.patch.object(Transport, "send", route)

    def _answer(self, url):
        if url == "/build_info":
            return Reply(200, {"api": {"revision": self.revision}})
        parts = [unquote(part) for part in urlsplit(url).path.split("/")[2:]]
        path = next((p for p, identity in self.stacks.items() if parts[0] in identity), None)
        if path is None:
            return Reply(404, {"error": {"message": "The Stack could not be found."}})
        prefix = f"{path}." if path else ""
        match parts[2:]:
            case []:
                return Reply(200, {"stack": self._stack(path)})
            case ["template" | "files" as part]:
                return Reply(200, getattr(self, part))
            case ["environment"]:
                return Reply(200, self._masked())
            case ["export"] if self.exports:
                return Reply(200, {"environment": self.environment})
            case ["abandon"] if self.exports:
                self.abandoned.append(path)
                return Reply(200, {})
            case ["resources", name, "metadata"]:
                return Reply(200, {"metadata": self.metadata.get(prefix + name, {})})
            case ["resources"]:
                own = [p for p in self.ids if p.rpartition(".")[0] == path]
                return Reply(200, {"resources": [self._resource(p) for p in own]})
            case ["resources", name]:
                (wanted,) = parse_qs(urlsplit(url).query)["with_attr"]
                value = self.attributes.get(prefix + name, {}).get(wanted)
                return Reply(200, {"resource": {"attributes": {wanted: value}}})
        return Reply(400, {"error": {"message": "Stack Abandon is not supported."}})

    def _stack(self, path):
        name, stack_id = self.stacks[path]
        status = self.states.get("", "CREATE_COMPLETE")
        return {
            "stack_name": name,
            "id": stack_id,
            "parent": self.stacks[""][1] if path else None,
            "stack_status": "DELETE_COMPLETE" if path in self.abandoned else status,
            "updated_time": self.updated_time,
            "creation_time": "2020-01-01T00:00:00Z",
            "outputs": [{"output_key": k, "output_value": v} for k, v in self.outputs.items()],
        }

    def _resource(self, path):
        child = self.stacks.get(path)
        return {
            "resource_name": path.rpartition(".")[2],
            "physical_resource_id": child[1] if child else self.ids[path] or "",
            "resource_status": self.states.get(path, "CREATE_COMPLETE"),
            "creation_time": f"2020-01-01T00:00:{list(self.ids).index(path):02}Z",
            "links": [{"rel": "nested", "href": "/".join([URL, "stacks", *child])}]
            if child
            else [],
        }

    def _masked(self):
        environment = copy.deepcopy(self.environment) | {"event_sinks": []}
        for section in ("parameters", "parameter_defaults"):
            for name in environment.get(section, {}).keys() & self.hidden:
                environment[section][name] = "******"
        return environment


def as_the_client_sends(document):
    """With the URLs that Heat's client puts in place of the names under `parts`."""
    return json.loads(json.dumps(document).replace('"parts/', '"file:///home/someone/parts/'))
