"""The resource type OS::Glance::WebImage, an image that Glance downloads from a URL."""

import functools
from typing import Any

from heatlite.plugin import (
    Impact,
    InTags,
    InvalidValue,
    Marker,
    RestResource,
    Schema,
    is_known,
    patiently,
    prop,
)
from heatlite.plugin.collections import Images
from heatlite.resources.claims import KeepsClaims
from heatlite.scheduler import Task, now, sleep

_UUID = r"^([0-9a-fA-F]){8}-([0-9a-fA-F]){4}-([0-9a-fA-F]){4}-([0-9a-fA-F]){4}-([0-9a-fA-F]){12}$"
_IMAGE_ID: dict[str, Any] = {"pattern": _UUID, "refers": Images, "constraint": False}
_AMAZON = ("ami", "ari", "aki")
_FIXED = ("id", "name", "container_format", "disk_format", "min_disk", "min_ram")
_CHANGING = ("tags", "visibility", "protected", "owner")
#: Image properties that have a template property each. `extra_properties` may set them too.
_OPTIONAL = ("architecture", "kernel_id", "ramdisk_id", "os_distro", "os_version")
#: The property that Glance sets during an import. An old Glance needs a few seconds to show any
#: sign of one.
_IMPORT_LOCK, _SECONDS_TO_BEGIN = "os_glance_import_task", 5
#: The prefixes of keys that Glance may add at any time.
_GLANCES_OWN = ("os_glance", "stores", "direct_url", "locations")
_optional = functools.partial(prop, default=None, update=True, blank=None)


class TaggedImages(Images):
    """Images whose marker is in their tags. Servers and volumes would inherit a property."""

    marker = InTags()


class WebImage(RestResource, KeepsClaims):
    """An image that Glance downloads from a URL.

    Glance needs the import method `web-download`. The resource is complete once the image is
    active, and a failed import gives Glance's reason.

    A `protected` image cannot be deleted, even after a replacement, until an update lifts the
    protection. `members` need `visibility: shared`, and each project accepts the image for itself.
    Glance never uses an id twice, so if you give an `id`, a replacement needs a new one.

    heatlite marks the image with tags that begin with `heatlite`. An update keeps the tags, members
    and properties that others added, and `drift` reports them. Properties that the cloud added
    during the import are not drift.
    """

    collection = TaggedImages
    loss = Impact.ERASES

    class Properties(Schema):
        location: str = prop("The URL of its data, which Glance must be able to reach.", field=None)
        container_format: str = prop(
            "What surrounds the disk.", choices=(*_AMAZON, "bare", "ovf", "ova", "docker")
        )
        disk_format: str = prop(
            "The disk's format.",
            choices=(*_AMAZON, "vhd", "vhdx", "vmdk", "raw", "qcow2", "vdi", "iso", "ploop"),
        )
        name: str | None = prop("Name shown in the cloud.", default=None)
        id: str | None = prop("A UUID that no image has ever had.", default=None)
        min_disk: int = prop("GiB of disk that a server needs.", default=0, min=0)
        min_ram: int = prop("MiB of memory that a server needs.", default=0, min=0)
        active: bool = prop("Whether its data may be used.", default=True, update=True)
        protected: bool = prop("Have Glance refuse to delete it.", default=False, update=True)
        visibility: str = prop(
            "Who can see it.",
            default="private",
            choices=("public", "private", "community", "shared"),
            update=True,
        )
        members: list[str] | None = prop(
            "The ids of the projects that it is shared with.",
            default=None,
            update=True,
            shared=True,
        )
        owner: str | None = prop(
            "The id of the project that owns it.", default=None, update=True, blank=None
        )
        tags: list[Any] | None = prop("Its tags.", default=None, update=True, shared=True)
        architecture: str | None = _optional("The processor that it is for.")
        os_distro: str | None = _optional("Its operating system.")
        os_version: str | None = _optional("That system's version.")
        kernel_id: str | None = _optional("The image of its kernel.", **_IMAGE_ID)
        ramdisk_id: str | None = _optional("The image of its RAM disk.", **_IMAGE_ID)
        extra_properties: dict[str, Any] = prop(
            "Further properties.", default={}, update=True, shared=True
        )

    def validate(self) -> None:
        props = self.props
        formats = [props.container_format, props.disk_format]
        if is_known(formats) and formats[0] in _AMAZON and formats[0] != formats[1]:
            raise InvalidValue(f"the disk_format must be {formats[0]} too", "disk_format")
        sharing = [props.members, props.visibility]
        if is_known(sharing) and props.members and props.visibility != "shared":
            raise InvalidValue("members need visibility: shared", "members")
        for key in props.extra_properties if isinstance(props.extra_properties, dict) else ():
            if key in (*_FIXED, *_CHANGING) or Marker.owns(str(key)):
                raise InvalidValue(f"the key {key!r} is reserved", "extra_properties", key)
        if is_known(props.tags) and any(Marker.owns(str(tag)) for tag in props.tags or ()):
            raise InvalidValue("a tag is reserved for heatlite's own marker", "tags")

    def claims(self) -> list[str]:
        """Tell the plan that only one image can have a given `id`."""
        return [f"the image id {self.props.id}"] if self.props.id else []

    def field_value(self, name: str, value: Any) -> Any:
        if name in _OPTIONAL:
            value = value or self.props.extra_properties.get(name)
            return None if value is None else str(value)
        if name == "extra_properties":
            return {key: str(item) for key, item in (value or {}).items() if key not in _OPTIONAL}
        if name == "tags":
            return sorted({str(tag) for tag in value or ()})
        if name == "owner":
            return value or self.cloud.project_id
        return super().field_value(name, value)

    def actual_fields(self) -> dict[str, Any]:
        """Return the image as the properties see it, without the keys that Glance itself added."""
        image = dict.fromkeys(_OPTIONAL) | self.record()
        theirs = {*self.recall("glances_keys", image), *_OPTIONAL}
        added = {key for key in image.keys() - theirs if not key.startswith(_GLANCES_OWN)}
        extra = added | self.field_value("extra_properties", self.props.extra_properties).keys()
        is_shared = image["visibility"] == "shared"
        return image | {
            "active": image["status"] != "deactivated",
            "members": sorted(self.objects.members(self.physical_id)) if is_shared else [],
            "extra_properties": {key: image[key] for key in sorted(extra & image.keys())},
        }

    def handle_create(self) -> Task:
        images, wanted = self.objects, self.fields()
        # An image's properties may steer its import. Protection would keep a failed one in place.
        first = {name: wanted[name] for name in (*_FIXED, *_OPTIONAL) if wanted.get(name)}
        first |= {"visibility": "private", **wanted["extra_properties"]}
        self.once(lambda marker: images.create(images.marker.put(first, marker))["id"])
        yield from self._import()
        # Remove the marker that an earlier release kept in the image's properties during the import.
        self.cloud.images.unmark(self.physical_id)
        changing = {name for name, declared in self.declared().items() if declared.update}
        yield from self._set(self.props, changing)

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        yield from self.objects.until_ready(self.physical_id)
        yield from self._set(
            before, changed.union(_OPTIONAL if "extra_properties" in changed else ())
        )

    def find_marked(self, marker: Marker, key: str) -> str | None:
        return super().find_marked(marker, key) or self.cloud.images.marked(marker)

    def is_healthy(self) -> bool:
        """Whether the image has its data. One without may never get any, and is safe to replace."""
        return super().is_healthy() and self.record()["status"] not in Images.status.busy

    def _import(self) -> Task:
        """Have Glance download the data, unless it has begun to, and wait until that ends."""
        images, own_id = self.objects, self.physical_id

        def begin() -> None:
            if (image := images.fetch(own_id))["status"] == "queued" and _IMPORT_LOCK not in image:
                images.download(own_id, self.props.location)

        def is_over(image: dict[str, Any] | None) -> bool:
            if image and image["status"] == "queued":
                return _IMPORT_LOCK not in image
            return not image or image["status"] not in images.status.busy

        yield from patiently(begin, looks_first=True)
        begun = now() + _SECONDS_TO_BEGIN
        image = yield from images.until(own_id, is_over)
        if image and image["status"] == "queued":
            yield from sleep(begun - now())
            image = yield from images.until(own_id, is_over)
        if image and image["status"] not in images.status.ready:
            raise images.explained(image, "could not be imported")

    def _set(self, before: Any, changed: set[str]) -> Task:
        """Bring the `changed` properties to the image, sending only what differs."""
        images, own_id = self.objects, self.physical_id
        # A cloud may put properties of its own on each image that it imports.
        theirs = sorted(self.record().keys() - before.extra_properties.keys())
        self.host.data.setdefault("glances_keys", theirs)
        actual, fields = self.actual_fields(), self.changed_fields(before, changed)
        fields = {name: value for name, value in fields.items() if value != actual[name]}
        members, is_active = fields.pop("members", None), fields.pop("active", None)
        if "extra_properties" in fields:
            fields |= dict.fromkeys(actual["extra_properties"]) | fields.pop("extra_properties")
        if actual["members"] and fields.get("visibility", "shared") != "shared":
            # Glance lets go of members only while the image is shared.
            images.set_members(own_id, set())
        yield from self.put(fields)
        if members is not None and self.props.visibility == "shared":
            images.set_members(own_id, set(members))
        if is_active is not None:
            images.set_active(own_id, is_active)
