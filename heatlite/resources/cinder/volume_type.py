"""The resource type OS::Cinder::VolumeType, a kind of volume that an administrator offers."""

from collections.abc import Callable
from typing import Any

from heatlite.plugin import Impact, InvalidValue, RestResource, Schema, is_known, patiently, prop
from heatlite.plugin.collections import Projects, VolumeTypes
from heatlite.resources.claims import KeepsClaims
from heatlite.scheduler import Task


class VolumeType(RestResource, KeepsClaims):
    """A kind of volume that users can ask for. It needs an administrator.

    Cinder deletes no type that a volume has. An update keeps the extra specs and projects that
    others added, and `drift` reports them. A name that is in use fails the create, so use `--moves`
    when you rename the resource.
    """

    collection = VolumeTypes
    #: This differs from the `loss` of its encryption, which has the same id, so the engine can tell
    #: the two apart.
    loss = Impact.INTERRUPTS

    class Properties(Schema):
        name: str = prop("Its name, which is unique in the cloud.", update=True)
        description: str | None = prop(
            "Text shown in the cloud.", default=None, update=True, blank=""
        )
        metadata: dict[str, Any] | None = prop(
            "Its extra specs.", default=None, update=True, field="extra_specs", shared=True
        )
        is_public: bool = prop("Whether every project may use it.", default=True, update=True)
        projects: list[str] = prop(
            "The projects that may use a private type.",
            default=[],
            update=True,
            refers=Projects,
            lifetime_dependency=False,
            shared=True,
        )

    def claims(self) -> list[str]:
        return [f"the volume type name {self.props.name}"] if is_known(self.props.name) else []

    def validate(self) -> None:
        if self.props.is_public is True and is_known(self.props.projects) and self.props.projects:
            raise InvalidValue("projects need is_public: false", "projects")

    def field_value(self, name: str, value: Any) -> Any:
        if name == "metadata":
            return {key: str(item) for key, item in (value or {}).items()}
        return super().field_value(name, value)

    def actual_fields(self) -> dict[str, Any]:
        return self.record() | {"projects": self.objects.projects(self.physical_id)}

    def change(self, call: Callable[[], Any]) -> Task:
        """Make the call without retrying a conflict, which means that the name is taken."""
        return patiently(call, passing=lambda error: False)

    def handle_create(self) -> Task:
        fields = self.fields()
        projects = fields.pop("projects")
        yield from self.create_object(fields)
        yield from self.put({"projects": projects})
