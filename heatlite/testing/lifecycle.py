"""`check_lifecycle`, which tests a resource type's create, update, replace, repair and delete."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from heatlite.engine import Action, StackView
from heatlite.plugin import Resource
from heatlite.simulator import Timings
from heatlite.testing.ground import GROUND, build_ground
from heatlite.testing.lab import Lab

_SUBJECT = "subject"
_TYPE_UNDER_TEST = "Test::Subject"
Properties = Mapping[str, Any]
_Callback = Callable[[Lab, str], object]


def fast_lab(**arguments: Any) -> Lab:
    """Return a `Lab` in which each transitional state lasts about one poll, to keep crash tests short."""
    usual = dataclasses.asdict(Timings())
    return Lab(timings=Timings(**{name: min(usual[name], 0.5) for name in usual}), **arguments)


def check_lifecycle(
    resource_type: str | type[Resource],
    properties: Properties,
    *,
    update: Properties | None = None,
    replace: Properties | None = None,
    drift: _Callback | None = None,
    after_create: _Callback | None = None,
    resources: Mapping[str, Any] | None = None,
    ground: Mapping[str, Any] | None = None,
    files: Mapping[str, Any] | None = None,
    crashes: bool = True,
    keeps_resources: bool = False,
    lab: Callable[..., Lab] = fast_lab,
) -> dict[str, Any]:
    """Create, update, replace, repair and delete a resource; raise `AssertionError` on any failure,
    duplicate or leak. Returns its attributes as they were after the create.

    `update` and `replace` change some properties, one after the other: the first in place, the
    second not. `drift(lab, physical_id)` changes the object behind the engine's back. `resources`
    are other resources of the template, for the properties to refer to; so are those of `ground`,
    but they are built once, in a stack of their own. With `crashes`, it all runs again for each
    commit and cloud call, with the engine killed just there; with `keeps_resources`, the resource then
    comes and goes by updates, while the others stay. `lab` makes the `Lab`, and
    `after_create(lab, path)` is called once, to look at the new resource.
    """
    is_class = not isinstance(resource_type, str)
    type_name = _TYPE_UNDER_TEST if is_class else resource_type

    def template(values: Properties) -> dict[str, Any]:
        subject = {"type": type_name, "properties": dict(values)}
        return {
            "resources": {**(resources or {}), _SUBJECT: subject},
            "outputs": {"attributes": {"value": {"get_attr": [_SUBJECT]}}},
        }

    stages = [_Stage("create", template(properties), None)]
    for name, changes in (("update", update), ("replace", replace)):
        if changes is not None:
            properties = {**properties, **changes}
            stages.append(_Stage(name, template(properties), name == "replace"))
    make_lab = functools.partial(lab, types={type_name: resource_type}) if is_class else lab
    with make_lab() as made:
        made._fuse.joins_reads = True
        templates = build_ground(made, ground, [stage.template for stage in stages], files)
        for stage, grounded in zip(stages, templates, strict=True):
            stage.template = grounded
        life = _LifecycleCheck(made, stages, files)
        attributes = life.undisturbed(drift, after_create)
        if crashes:
            life.sweep({"resources": resources} if keeps_resources else None)
        if ground:
            _succeeded(made.delete(GROUND), "the delete of the ground")
        _expect(not made.leaks(), f"the ground leaked {made.leaks()}")
    return attributes


@dataclass
class _Stage:
    """One template in the resource's life: its create, its update or its replacement."""

    name: str
    template: dict[str, Any]
    replaces: bool | None
    #: How many objects of each kind the cloud holds after it.
    object_counts: dict[str, int] | None = None


class _LifecycleCheck:
    """Applies the stages in turn, first undisturbed and then with a crash at each step."""

    def __init__(self, lab: Lab, stages: list[_Stage], files: Any) -> None:
        self._lab = lab
        self._stages = stages
        self._files = files
        self._ground = _object_counts(lab)
        self._past_create = False
        self._remove: Callable[[], StackView] = lab.delete

    def undisturbed(
        self, drift: _Callback | None, after_create: _Callback | None
    ) -> dict[str, Any]:
        lab = self._lab
        first = self._apply(self._stages[0])
        if after_create is not None:
            after_create(lab, _SUBJECT)
        for stage in self._stages[1:]:
            self._apply(stage)
        if drift is not None:
            drift(lab, lab.resources()[_SUBJECT].physical_id or "")
            _expect(lab.engine.drift("test"), "the drift was not noticed")
            template = self._stages[-1].template
            _succeeded(lab.apply(template, files=self._files, repair=True), "the repair")
            self._check_settled(lab, self._stages[-1], "the repair")
        _succeeded(lab.engine.perform("test", "check").stack, "the check")
        self._delete("the delete")
        return first.outputs["attributes"] or {}

    def _apply(self, stage: _Stage) -> StackView:
        lab = self._lab
        before = None if stage.replaces is None else lab.resources()[_SUBJECT].id
        planned = [
            c.action
            for c in lab.plan(stage.template, files=self._files).changes
            if c.path == _SUBJECT
        ]
        stack = _succeeded(lab.apply(stage.template, files=self._files), f"the {stage.name}")
        _expect(not stack.output_errors, f"after the {stage.name}: {stack.output_errors}")
        if before is not None:
            replaced = lab.resources()[_SUBJECT].id != before
            what = "replaced the resource" if replaced else "did not replace the resource"
            _expect(replaced == stage.replaces, f"the {stage.name} {what}")
            expected = (Action.MAY_REPLACE, Action.REPLACE if replaced else Action.UPDATE)
            _expect(
                planned and planned[0] in expected,
                f"the plan of the {stage.name} was {planned}",
            )
        stage.object_counts = _object_counts(lab)
        self._check_settled(lab, stage, f"the {stage.name}")
        return stack

    def sweep(self, without_subject: dict[str, Any] | None) -> None:
        lab, before = self._lab, (self._remove, self._ground)
        if without_subject is not None:
            self._remove = functools.partial(lab.apply, without_subject, files=self._files)
            _succeeded(self._remove(), "the create of the other resources")
            self._ground = _object_counts(lab)
        for step in itertools.count():
            if not self._crashing(step):
                break
        self._remove, self._ground = before
        self._delete("the last delete")

    def _crashing(self, step: int) -> bool:
        """Crash at that step of every operation. False if none is so long."""
        lab, after = self._lab, f"after a crash at step {step},"
        lab.restart()
        crashed = False
        if not self._past_create:
            crashed = lab.crash(
                step, lambda: lab.apply(self._stages[0].template, files=self._files)
            )
            self._delete(f"{after} the delete of an unfinished create")
            self._past_create = not crashed
        for stage in self._stages:
            apply = functools.partial(lab.apply, stage.template, files=self._files)
            lab.restart()
            crashed |= lab.crash(step, apply)
            _succeeded(apply(), f"{after} the {stage.name}")
            self._check_settled(lab, stage, f"{after} the {stage.name}")
        lab.restart()
        crashed |= lab.crash(step, self._remove)
        self._delete(f"{after} the delete")
        return crashed

    def _delete(self, what: str) -> None:
        lab = self._lab
        if lab.engine.services.store.roots("test"):
            _succeeded(self._remove(), what)
        _expect(_object_counts(lab) == self._ground, f"{what} leaked {lab.leaks()}")

    def _check_settled(self, lab: Lab, stage: _Stage, what: str) -> None:
        counts = _object_counts(lab)
        _expect(
            counts == stage.object_counts,
            f"{what} left {counts} in the cloud, not {stage.object_counts}",
        )
        changes = lab.plan(stage.template, files=self._files).changes
        _expect(not changes, f"{what} left something to do: {changes}")
        drift = lab.engine.drift("test")
        _expect(not drift, f"{what} left the cloud unlike the template: {drift}")


def _object_counts(lab: Lab) -> dict[str, int]:
    return {kind: len(ids) for kind, ids in lab.leaks().items()}


def _succeeded(stack: StackView, what: str) -> StackView:
    _expect(not stack.failed, f"{what} failed: {stack.record.reason}")
    return stack


def _expect(condition: object, message: str) -> None:
    if not condition:
        raise AssertionError(message)
