"""The base class and the REST client that the quota types of Nova, Cinder, Neutron and Octavia share."""

from collections.abc import Mapping
from typing import Any, ClassVar

from heatlite.plugin import (
    CloudError,
    InvalidValue,
    RestCollection,
    Schema,
    attribute,
    find_id,
    prop,
)
from heatlite.plugin.collections import Projects
from heatlite.resources.claims import KeepsClaims
from heatlite.scheduler import Task


class QuotaSets(RestCollection):
    """One service's quotas, by project id. A delete resets a project to the cloud's defaults."""

    noun = "quota"
    #: What follows the project in the path of the defaults.
    defaults_at: ClassVar[str] = "default"
    #: Whether `force` makes the service take a limit that is below what is in use.
    can_force: ClassVar[bool] = False
    #: Whether a delete takes away nothing but the limits that a read shows.
    can_reset: ClassVar[bool] = True

    def defaults(self, project: str) -> dict[str, Any]:
        return dict(self.request("GET", project, self.defaults_at)[self.key])

    def restore(self, project: str, limits: Mapping[str, int]) -> None:
        """Put those limits back. A project that is left with the defaults follows them again."""
        outcome = {k: v for k, v in {**self.fetch(project), **limits}.items() if isinstance(v, int)}
        if self.can_reset and outcome.items() <= self.defaults(project).items():
            return self.delete(project)
        try:
            self.update(project, limits)
        except CloudError as error:
            if not (error.status == 400 and self.can_force):
                raise
            self.update(project, {**limits, "force": True})


def limit(of_what: str, **options: Any) -> Any:
    """Declare one of a quota's limits."""
    return prop(
        f"The most {of_what}; -1 is no limit.", default=None, min=-1, update=True, **options
    )


class Limits(Schema):
    """The base of a quota type's properties. Each type adds one property for each of its limits."""

    project: str = prop("The name or id of the project.", refers=Projects)


class Quota(KeepsClaims):
    """The base of the quota types, which manage only the limits that they set.

    It stores the earlier value of each in "former", and puts that back when the limit is removed or
    the resource is deleted. If another resource still sets the limit, its value applies instead.
    Each stores the values that it wants as "limits", where other root stacks can read them.
    """

    resumable = True
    sets: ClassVar[type[QuotaSets]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.service = cls.sets.service

    @attribute("show", "map", volatile=True)
    def show(self) -> dict[str, Any]:
        """All of the project's limits in this service."""
        return self._sets.fetch(self.recall("project"))

    def validate(self) -> None:
        if not self._limits:
            names = ", ".join(sorted(self.declared().keys() - {"project"}))
            raise InvalidValue(f"give at least one of {names}")

    def claims(self) -> list[str]:
        """Tell the plan that only one resource of the template may set each limit of the project."""
        return [
            f"the {self.service} quota {x} of project {self.props.project}" for x in self._limits
        ]

    def is_healthy(self) -> bool:
        return True

    def drift(self) -> dict[str, Any]:
        actual = self.show()
        return {k: actual[k] for k, v in self._limits.items() if actual.get(k, v) != v}

    def handle_create(self) -> Task:
        self.host.data.setdefault("project", find_id(self, Projects, self.props.project))
        self.physical_id = self.physical_id or self.physical_name
        return self._hold(self._limits)

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        return self.handle_create()

    def handle_delete(self) -> Task:
        if self.recall("former"):
            yield from self._hold({})

    def handle_check(self) -> None:
        self.show()

    def handle_adopt(self) -> None:
        """Store the defaults as the earlier limits, since the real ones are not known."""
        if not self.recall("project"):
            project = find_id(self, Projects, self.props.project or self.physical_id)
            self.host.data.update(project=project, limits=self._limits)
            defaults = self._sets.defaults(project) | self._of_other_holders("former")
            self.remember("former", {name: defaults.get(name, -1) for name in self._limits})

    @property
    def _sets(self) -> QuotaSets:
        return self.cloud.collection(self.sets)

    @property
    def _limits(self) -> dict[str, int]:
        return {k: v for k, v in self.props.as_dict().items() if k != "project" and v is not None}

    def _hold(self, limits: dict[str, int]) -> Task:
        """Set those limits, and restore any others that this resource has set."""

        def hold() -> Task:
            former = dict(self.recall("former", {}))
            if new := limits.keys() - former:
                found = self.show() | self._of_other_holders("former")
                former |= {name: found.get(name, -1) for name in new}
            self.host.data["former"] = former
            self.remember("limits", limits)
            if limits:
                self._sets.update(project, limits)
            if back := {name: value for name, value in former.items() if name not in limits}:
                self._restore(project, back)
                self.remember("former", {name: former[name] for name in limits})
            yield from ()

        project = self.recall("project")
        return self._sets.in_turn(project, hold())

    def _restore(self, project: str, former: dict[str, int]) -> None:
        """Give each of those limits another holder's value, or else its former one.

        Another root stack may change at the same time, so this repeats until the result holds.
        """
        restored = None
        while True:
            theirs = self._of_other_holders("limits")
            wanted = {name: theirs.get(name, value) for name, value in former.items()}
            if wanted == restored:
                return
            self._sets.restore(project, wanted)
            restored = wanted

    def _of_other_holders(self, key: str) -> dict[str, int]:
        """Merge the "limits" or "former" of the other resources that set this project's quota."""
        kind, project = type(self), self.recall("project")
        others = [*self.host.resources_elsewhere(kind, project), *self.peers(kind)]
        same = (x for x in others if x.recall("project") == project and x.cloud is self.cloud)
        return {name: value for one in same for name, value in one.recall(key, {}).items()}
