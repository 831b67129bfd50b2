"""The resource type OS::Neutron::Segment, one layer 2 part of a routed network."""

from collections.abc import Iterable

from heatlite.plugin import InDescription, InvalidValue, Schema, is_set, prop
from heatlite.plugin.collections import Networks, Segments, Subnets
from heatlite.resources.neutron.unique import UniqueResource

_TYPES = ("local", "vlan", "vxlan", "gre", "geneve", "flat")


class _Segments(Segments):
    """Network segments, which have neither tags nor a project."""

    in_project = False
    filters = ("id", "network_id")
    unique = ("network_id", "network_type", "physical_network", "segmentation_id")
    marker = InDescription(*unique)


class Segment(UniqueResource):
    """One layer 2 part of a routed network. It needs an administrator."""

    extension = "segment"
    collection = _Segments

    class Properties(Schema):
        network: str = prop("Its network.", field="network_id", refers=Networks, completes=True)
        network_type: str = prop("How its traffic is carried.", choices=_TYPES)
        physical_network: str | None = prop("What carries a flat or VLAN one.", default=None)
        segmentation_id: int | None = prop("Its VLAN id or tunnel key.", default=None, min=1)
        name: str | None = prop("Name shown in the cloud.", default=None, update=True)
        description: str | None = prop("What it is for.", default=None, update=True, blank="")

    def validate(self) -> None:
        props, kind = self.props, self.props.network_type
        for name, needed_by, refused_by in (
            ("physical_network", ("flat", "vlan"), ("vxlan", "gre", "geneve")),
            ("segmentation_id", ("vlan",), ("local", "flat")),
        ):
            if kind in (refused_by if getattr(props, name) else needed_by):
                verb = "cannot have" if kind in refused_by else "needs"
                raise InvalidValue(f"a {kind} segment {verb} a {name}", name)
        if kind == "vlan" and props.segmentation_id > 4094:
            raise InvalidValue("a VLAN id is at most 4094", "segmentation_id")

    def claims(self) -> Iterable[str]:
        """Tell the engine that only one segment can have this physical network and segmentation id."""
        props = self.props
        given = [str(one) for one in (props.physical_network, props.segmentation_id) if is_set(one)]
        return [f"the {props.network_type} segment {' '.join(given)}"] if given else []

    def blockers(self) -> list[str]:
        subnets = self.cloud.collection(Subnets).matching(segment_id=self.physical_id)
        return [f"subnet {one['id']}" for one in subnets]
