"""`heatlite discover`: writes a template for a project's existing objects, and a moves file with
which an apply takes them over.

`reading` asks each type for its objects, `holders` finds those that other stacks own, `choosing`
decides which get a resource, `naming` and `composing` name and link the resources, and `text`
writes the YAML.
"""

from dataclasses import dataclass

from heatlite.engine.evaluate.services import EngineServices
from heatlite.engine.migrate.discovery import choosing, holders, text
from heatlite.engine.migrate.discovery.composing import Template
from heatlite.engine.migrate.discovery.reading import read_project
from heatlite.plugin.discovery import Inventory


@dataclass(frozen=True)
class Discovered:
    """An object that got a resource in the template. `notes` say what the template omits about it."""

    path: str
    type: str
    id: str
    notes: list[str]


@dataclass(frozen=True)
class LeftOut:
    """An object that got no resource, and why. `kind` is a noun such as "port". `name` may be empty."""

    kind: str
    name: str
    id: str
    reason: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name or self.id}"


@dataclass(frozen=True)
class Discovery:
    """The result of a discovery: the text of the template and of the moves file, and a report."""

    template: str
    moves: str
    #: An environment with the objects' metadata, or None if they have none.
    values: str | None
    resources: list[Discovered]
    left_out: list[LeftOut]
    #: The parameters that stand for secrets, and so have no value.
    secrets: list[str]
    #: Each kind of object that could not be read, with the cause.
    failures: list[str]


def discover(services: EngineServices, match: str | None = None) -> Discovery:
    """Read the project and write its template, changing nothing in the cloud.

    `match` is a shell pattern for the names of the objects to include.
    """
    cloud = services.cloud
    cloud.forget()
    # Log in first, so that a refused login is one error, and not a failure for each type.
    cloud.session.access()
    cloud.session.read_only = True
    try:
        inventory, failures = Inventory(cloud), list[str]()
        candidates = read_project(services.registry, inventory, failures)
        holders.leave_out_held(services, candidates, failures)
        chosen, left_out = choosing.choose(candidates, match)
        template = Template(chosen, candidates, inventory)
    finally:
        cloud.session.read_only = False
        cloud.forget()
    return Discovery(
        text.template_text(template, failures),
        text.moves_text(template),
        text.values_text(template),
        [Discovered(k, x.type_name, x.id, x.found.notes) for k, x in template.resources.items()],
        [LeftOut(x.noun, x.found.name, x.id, str(x.found.left_out)) for x in left_out],
        [name for name, one in template.parameters.items() if one.get("hidden")],
        failures,
    )
