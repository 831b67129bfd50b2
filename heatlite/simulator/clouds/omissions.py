"""Hides paths, fields and extensions of a simulated service, to mimic an older or smaller cloud."""

import re
from dataclasses import dataclass, field

from heatlite.simulator.api import Answer, Refusal, Reply, Request, no_route
from heatlite.simulator.state import CloudState, Document


@dataclass(frozen=True)
class Omissions:
    """A layer around a service's requests and replies that hides parts of its API.

    `paths` is a regular expression for the paths that answer 404. `fields` maps the singular key
    that wraps an object, such as "port", to the names of the hidden fields.

    A request that has such a field gets 400, as from `verify_attributes` in
    neutron_lib/api/attributes.py. Octavia's WSME refuses an unknown attribute too.
    """

    service: str
    paths: str
    fields: dict[str, str] = field(default_factory=dict)
    extensions: str = ""

    def __call__(self, cloud: CloudState, request: Request, answer: Answer) -> Reply:
        if request.service != self.service:
            return answer(cloud, request)
        parent, _, last = request.path.rpartition("/")
        is_extension = parent == "/extensions" and last in self.extensions.split()
        if is_extension or re.match(self.paths, request.path):
            raise no_route()
        for one, omitted in self._objects(request.body):
            if unknown := sorted(omitted.intersection(one)):
                raise Refusal(400, f"Unrecognized attribute(s) '{', '.join(unknown)}'")
        reply = answer(cloud, request)
        if isinstance(reply.body, dict):
            reply.body = {key: self._stripped(key, value) for key, value in reply.body.items()}
        return reply

    def _omitted(self, key: str) -> set[str]:
        return set(self.fields.get(key.removesuffix("s"), "").split())

    def _objects(self, body: object) -> list[tuple[Document, set[str]]]:
        """Each object in a request's body, with the fields that it may not have."""
        return [
            (one, self._omitted(key))
            for key, value in (body.items() if isinstance(body, dict) else ())
            for one in (value if isinstance(value, list) else [value])
            if isinstance(one, dict)
        ]

    def _stripped(self, key: str, value: object) -> object:
        """A copy of what a reply has under that key, without what is omitted."""
        if isinstance(value, list):
            if key == "extensions":
                return [one for one in value if one["alias"] not in self.extensions.split()]
            return [self._stripped(key, one) for one in value]
        if isinstance(value, dict) and (omitted := self._omitted(key)):
            return {k: self._stripped(k, v) for k, v in value.items() if k not in omitted}
        return value
