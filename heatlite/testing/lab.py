"""`Lab`, a test fixture that runs the real engine and clients on a simulated cloud and a fake clock."""

import contextlib
import dataclasses
import json
import math
import os
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

# Its first import runs a program, which a fake clock would never wait for.
import croniter  # noqa: F401

from heatlite.cloud.cloud import Cloud
from heatlite.cloud.credentials import Credentials, simulated
from heatlite.cloud.settings import CloudSettings
from heatlite.engine import (
    Engine,
    EngineSettings,
    Plan,
    Request,
    Requester,
    ResourceDetails,
    SignalService,
    SimulatedSignals,
    StackView,
)
from heatlite.plugin import Constraint, Resource
from heatlite.plugin.registry import Registry
from heatlite.plugin.settings import ApplianceSettings
from heatlite.scheduler import FakeClock, green
from heatlite.simulator import Simulator, Timings
from heatlite.store.records import Event, Row
from heatlite.template.definition import Definition
from heatlite.template.gather import gather
from heatlite.template.limits import Limits
from heatlite.testing.crashes import Crash, Fuse, FusedStore, FusedTransport

#: A template or an environment: its text or its data.
Document = str | Mapping[str, Any]
#: A string that is one line with no colon cannot be a document, and is taken for a path.
File = str | os.PathLike[str]
_NAME = "test"


class Lab:
    """Applies, plans and deletes stacks in a simulated cloud, for tests.

    Use it in a `with` block, in which waiting takes no real time.

    `types` and `constraints` are added to the installed ones. With `invent`, the images, flavors
    and networks that templates name come into being. Without `guests`, nobody sends the signals
    that a template waits for; without `served`, there are no signal URLs, nor by default guests.
    A stack is named "test" unless told otherwise.
    A template given as a map needs no version. Only what docs/reference/python.rst lists is public.
    """

    def __init__(
        self,
        types: Mapping[str, type[Resource]] | None = None,
        constraints: Mapping[str, Constraint] | None = None,
        *,
        invent: bool = False,
        guests: bool | None = None,
        served: bool = True,
        project_id: str | None = None,
        timings: Timings | None = None,
        behave_as: Iterable[str] = (),
        limits: Limits | None = None,
        settings: EngineSettings | None = None,
        cloud_settings: CloudSettings | None = None,
    ) -> None:
        self.clock = FakeClock()
        self.simulator = Simulator(
            timings=timings or Timings(),
            now=self.clock.time,
            sleep=green.pause,
            project_id=project_id,
        )
        self.simulator.behave_as(*behave_as)
        registry = Registry(types, constraints, ApplianceSettings("cirros", "m1.tiny"))
        signals = (SimulatedSignals if served else SignalService)(
            served if guests is None else guests
        )
        self._engine_arguments = (registry, limits, settings, signals)
        self._cloud_arguments = (cloud_settings, self.simulator.invent if invent else None)
        self._fuse = Fuse()
        self._exit = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self.folder = Path(
            self._exit.enter_context(tempfile.TemporaryDirectory(prefix="heatlite-"))
        )
        self._exit.enter_context(self.clock)
        self._process = self._exit.enter_context(contextlib.ExitStack())
        self.restart()
        return self

    def __exit__(self, *exception: object) -> None:
        self._exit.close()

    def restart(self) -> None:
        """Go on with a new `engine` and `cloud`, as a new process would."""
        found = self._credentials()
        fused = dataclasses.replace(found, transport=FusedTransport(found.transport, self._fuse))
        self.cloud = Cloud(lambda: fused, *self._cloud_arguments)
        self._process.close()
        store = self._process.enter_context(contextlib.closing(FusedStore(self.folder, self._fuse)))
        self.engine = Engine(store, self.cloud, *self._engine_arguments)

    def _credentials(self) -> Credentials:
        return simulated(self.simulator.cloud_config(), self.simulator.transport())

    def request(
        self,
        template: Document | File,
        *,
        files: Mapping[str, Document] | None = None,
        environment: Document | File | Sequence[Document | File] | None = None,
        parameters: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Request:
        """Build the engine's request from a template and its inputs.

        `options` are `rollback`, `timeout_minutes`, `moves`, `repair` and `targets`.
        """
        several = environment if isinstance(environment, list | tuple) else [environment]
        layers: list[Any] = [one for one in several if one is not None]
        paths = [_path(one) for one in (template, *layers)]
        limits = self.engine.services.limits
        read = gather(paths[0], [path for path in paths[1:] if path], {}, limits)
        texts = read.files | {name: _text(document) for name, document in (files or {}).items()}
        if paths[0] is None:
            texts["template.yaml"] = _text(template)
        names, from_files = [], iter(read.environments)
        for at, (layer, path) in enumerate(zip(layers, paths[1:], strict=True)):
            names.append(next(from_files) if path else f"environment{at or ''}.yaml")
            if path is None:
                texts[names[-1]] = _text(layer, is_template=False)
        root = read.template or "template.yaml"
        return Request(Definition(root, texts, tuple(names), dict(parameters or {})), **options)

    def apply(
        self,
        template: Document | File,
        *,
        name: str = _NAME,
        observer: Requester | None = None,
        **inputs: Any,
    ) -> StackView:
        """Create or update a stack; `inputs` are those of `request`. Faults in the template raise."""
        return self.engine.apply(
            name, self.request(template, **inputs), observer or Requester()
        ).stack

    def plan(self, template: Document | File, *, name: str = _NAME, **inputs: Any) -> Plan:
        return self.engine.plan(name, self.request(template, **inputs))

    def delete(self, name: str = _NAME) -> StackView:
        return self.engine.delete(name).stack

    def signal(self, path: str, details: Any = None, name: str = _NAME) -> None:
        """Send a signal to a resource, even while another green thread is in `apply`.

        Raises `Refused` if it does not count.
        """
        self.engine.signal(name, path, details)

    def resources(self, name: str = _NAME) -> dict[str, Row]:
        """Return the stack's resources by path. Each has a `state`, a `reason` and a `physical_id`."""
        return self.engine.views.resources(name)

    def resource(self, path: str, name: str = _NAME) -> ResourceDetails:
        """One resource, with its `properties` and `attributes`. Secrets are not masked."""
        return self.engine.resource(name, path, reveal=True)

    def events(self, name: str = _NAME) -> list[Event]:
        return self.engine.views.events(name)

    def leaks(self) -> dict[str, list[str]]:
        """The ids of all that was made in the cloud and is still there, by kind."""
        return {kind: list(found) for kind, found in self.simulator.inventory().items() if found}

    def crash(self, step: float, operation: Callable[[], object]) -> bool:
        """Run `operation`, kill the engine after that many commits and cloud calls, and restart it.
        False if the operation was over by then."""
        self._fuse.arm(step)
        try:
            operation()
        except Crash:
            return True
        finally:
            self._fuse.arm(math.inf)
            self.restart()
        return False


def _path(given: Document | File) -> str | None:
    is_name = isinstance(given, str) and given and not {":", "\n", "{"} & set(given)
    return str(given) if is_name or isinstance(given, os.PathLike) else None


def _text(document: Any, is_template: bool = True) -> str:
    if isinstance(document, str):
        return document
    if is_template and not any(key.lower().endswith("version") for key in document):
        document = {"heat_template_version": "2021-04-16", **document}
    return json.dumps(document, indent=1)
