"""Random templates, each a few edits away from the one before."""

import copy
from dataclasses import dataclass, field

from heatlite.engine import Address
from heatlite.plugin import Resource, Schema, prop

GROUP = Address(["group"])
_DISKS = [("v",), ("w",), ("db.data",), ("db", "data"), ("db", "a.b"), ("store", "data")]
_RANGES = ["10.1.0.0/24", "10.2.0.0/24"]
_IMAGES = ["cirros", "other"]


class Fickle(Resource):
    """An update changes its reference, and its plugin does not let a plan know."""

    resumable = True

    class Properties(Schema):
        value: str = prop("Its next id.", update=True)

    def handle_create(self):
        self.physical_id = self.props.value

    def handle_update(self, before, changed):
        self.handle_create()


def _resource(type_name, **properties):
    given = {name: value for name, value in properties.items() if value is not None}
    return {"type": type_name, "properties": given}


def _ref(name):
    return {"get_resource": name}


def _server(disk=None, **properties):
    devices = disk and [{"volume_id": _ref(disk), "boot_index": -1, "delete_on_termination": True}]
    usual = {"image": "cirros", "flavor": "m1.tiny", "networks": [{"network": "private"}]}
    usual |= {"user_data_format": "RAW", "block_device_mapping_v2": devices}
    return _resource("OS::Nova::Server", **usual | properties)


@dataclass
class Design:
    """`parts` holds the settings of each resource by its address. Those in `retained` have that
    policy, where "*" stands for any member of the group."""

    parts: dict = field(default_factory=dict)
    retained: set = field(default_factory=set)
    fickle: str = "cirros"
    #: The resources after which one fails, if any does.
    fails_after: list | None = None

    @classmethod
    def random(cls, rng):
        design = cls()
        for edit in (cls._disk, cls._disk, cls._disk, cls._subnet):
            edit(design, rng)
        for edit in (cls._box, cls._link, cls._group):
            if rng.random() < 0.6:
                edit(design, rng)
        for _ in range(rng.randrange(3)):
            design._retain(rng)
        return design

    def edited(self, rng):
        """The next design, and the moves that lead to it."""
        design, moves = copy.deepcopy(self), {}
        design.fails_after = None
        edits = ["disk", "box", "link", "subnet", "subnet", "group", "retain", "flip", "drop"]
        for name in rng.choices([*edits, "drop", "port"], k=rng.randint(1, 3)):
            getattr(design, f"_{name}")(rng)
        if rng.random() < 0.3:
            moves = design._move(rng, self)
        return design, moves

    def failing(self, rng):
        names = sorted(self.inputs()["template"]["resources"])
        after = rng.sample(names, rng.randint(len(names) // 2, len(names)))
        return Design(self.parts, self.retained, self.fickle, after)

    def policy(self, address):
        """None if there is no such resource."""
        if address.is_within(GROUP) and len(address) == 3:
            exists, address = GROUP in self.parts, ("group", "*", address[2])
        else:
            exists = address in self._addresses()
        return ("Retain" if address in self.retained else "Delete") if exists else None

    def _addresses(self):
        found = {*self.parts, *(at[:1] for at in self.parts)}
        return sorted(found | ({("net",)} if found & {("a",), ("b",)} else set()))

    def _disk(self, rng):
        self.parts[rng.choice(_DISKS)] = {"image": rng.choice([None, "cirros", "fickle"])}

    def _box(self, rng):
        self.parts["box",] = {
            "image": rng.choice(_IMAGES),
            "user_data": rng.choice(["one", "one", "two", "fickle"]),
            "disk": rng.choice([None, None, "v", "db.data"]),
        }

    def _link(self, rng):
        """Two links may want one volume, which a plan cannot tell if either is late."""
        name, disk = rng.choice(["link", "link.2"]), rng.choice(["w", "w", "v"])
        self.parts.setdefault((disk,), {"image": None})
        self.parts[name,] = {"disk": disk, "late": rng.random() < 0.5}

    def _subnet(self, rng):
        self.parts[rng.choice("ab"),] = {"cidr": rng.choice(_RANGES), "late": rng.random() < 0.5}

    def _port(self, rng):
        self.parts["port",] = {"subnet": rng.choice("ab")}

    def _group(self, rng):
        self.parts[GROUP] = {
            "size": rng.randint(1, 2),
            "user_data": rng.choice(["one", "one", "two"]),
            "rolling": rng.random() < 0.5,
        }

    def _retain(self, rng):
        able = [at for at in self._addresses() if at != GROUP and not at[0].startswith("link")]
        able += [("group", "*", "data")] if GROUP in self.parts else []
        self.retained ^= {rng.choice(able)} if able else set()

    def _flip(self, rng):
        self.fickle = _IMAGES[self.fickle == _IMAGES[0]]

    def _drop(self, rng):
        if self.parts:
            del self.parts[rng.choice(sorted(self.parts))]

    def _move(self, rng, before):
        taken = {*self._addresses(), *before._addresses()}
        options = [(a, b) for a in _DISKS for b in _DISKS] + [(("a",), ("b",)), (("b",), ("a",))]
        options += [(("db",), ("store",)), (("store",), ("db",))] * 3
        both = set(self._addresses()) & set(before._addresses())
        if not (options := [(a, b) for a, b in options if a in both and b not in taken]):
            return {}
        old, new = map(Address, rng.choice(options))
        self.parts = {moved(Address(at), {new: old}): one for at, one in self.parts.items()}
        self.retained = {moved(Address(at), {new: old}) for at in self.retained}
        return {new: old}

    def inputs(self):
        """For `Lab.request`."""
        top, files = {"fickle": _resource("Test::Fickle", value=self.fickle)}, {}

        def add(address, definition, resources=top):
            policy = {"deletion_policy": "Retain"} if address in self.retained else {}
            resources[address[-1]] = definition | policy

        def value(name, given, is_late):
            if not is_late:
                return given
            top[f"{name}-source"] = _resource("OS::Heat::TestResource", value=given)
            return {"get_attr": [f"{name}-source", "output"]}

        for at, part in sorted(self.parts.items()):
            name, disk = at[0], part.get("disk") if (part.get("disk"),) in self.parts else None
            part = {key: _ref(one) if one == "fickle" else one for key, one in part.items()}
            if len(at) == 2:
                child = files.setdefault(f"{name}.yaml", {"resources": {}})
                child["parameters"] = {"image": {"type": "string"}}
                image = {"get_param": "image"} if isinstance(part["image"], dict) else part["image"]
                add(at, _resource("OS::Cinder::Volume", size=1, image=image), child["resources"])
                add(at[:1], _resource(f"{name}.yaml", image=_ref("fickle")))
            elif at in _DISKS:
                add(at, _resource("OS::Cinder::Volume", size=1, image=part["image"]))
            elif name == "box":
                add(at, _server(disk, image=part["image"], user_data=part["user_data"]))
            elif name.startswith("link") and disk:
                host = "box" if name == "link" and ("box",) in self.parts else "host"
                top.setdefault(host, _server())
                ends = {
                    "instance_uuid": _ref(host),
                    "volume_id": value(name, _ref(disk), part["late"]),
                }
                add(at, _resource("OS::Cinder::VolumeAttachment", **ends))
            elif name in ("a", "b"):
                cidr = value(name, part["cidr"], part["late"])
                add(("net",), _resource("OS::Neutron::Net"))
                add(at, _resource("OS::Neutron::Subnet", network=_ref("net"), cidr=cidr))
            elif name == "port" and (part["subnet"],) in self.parts:
                ips = [{"subnet": _ref(part["subnet"])}]
                add(at, _resource("OS::Neutron::Port", network=_ref("net"), fixed_ips=ips))
            elif at == GROUP:
                member = {"server": _server("data", user_data=part["user_data"])}
                add(("group", "*", "data"), _resource("OS::Cinder::Volume", size=1), member)
                files["member.yaml"] = {"resources": member}
                top |= _scaling_group(part["size"], part["rolling"])
        if self.fails_after is not None:
            top["bad"] = _resource("OS::Heat::TestResource", fail=True)
            top["bad"]["depends_on"] = self.fails_after
        return {"template": {"resources": top}, "files": files}


def _scaling_group(size, is_rolling):
    sizes = {"min_size": 0, "max_size": 3, "desired_capacity": size}
    group = _resource("OS::Heat::AutoScalingGroup", resource={"type": "member.yaml"}, **sizes)
    if is_rolling:
        group["properties"]["rolling_updates"] = {"min_in_service": size, "max_batch_size": 1}
    usual = {"auto_scaling_group_id": _ref("group"), "adjustment_type": "change_in_capacity"}
    return {"group": group} | {
        name: _resource("OS::Heat::ScalingPolicy", scaling_adjustment=by, **usual)
        for name, by in (("shrink", -1), ("grow", 1))
    }


def moved(address, moves):
    """Where the moves, which map new addresses to old ones, take this one."""
    for new, old in sorted(moves.items(), key=lambda move: -len(move[1])):
        if address.is_within(old):
            return Address(new + address[len(old) :])
    return address
