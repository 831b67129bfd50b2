"""What an administrator offers and allows: flavors, zones, QoS specs and quotas."""

import os

from heatlite.resources.quotas import services
from tests.lives.case import UUID, Life, ref, resource

_PROJECTS = {name: resource("OS::Keystone::Project") for name in ("one", "two")}
_PROVIDER = os.environ.get("HEATLITE_TEST_PROVIDER", "amphora")
_OPTIONS = {"admin": True, "crashes": False}
_ONE_PROVIDER = {"drift provider_name": "a cloud may have only one provider"}


def _quota(service, **more):
    names = getattr(services, f"{service}Quota").declared().keys() - {"project"}
    varied = sorted(names) if os.environ.get("HEATLITE_TEST_SWEEP_ALL") else [min(names)]
    others = [f"{check} {name}" for check in ("drift", "take-out") for name in names - {*varied}]
    return Life(
        f"OS::{service}::Quota",
        {"project": ref("one"), **dict.fromkeys(sorted(names), 20)},
        ground=_PROJECTS,
        update={min(names): 30, max(names): None},
        replace={"project": ref("two")},
        vary=dict.fromkeys(varied, 40),
        excused=dict.fromkeys(others, "all limits share their code, so one stands for them"),
        **_OPTIONS | more,
    )


def _profile(type, data, key, **more):
    return Life(
        f"OS::Octavia::{type}",
        {"provider_name": _PROVIDER, data: "{}"},
        update={"name": "heatlite-life", data: f'{{"{key}": "a"}}'},
        vary={data: f'{{"{key}": "b"}}'},
        excused=_ONE_PROVIDER,
        **_OPTIONS | more,
    )


def _offer(type, profile, data, **more):
    one = resource(f"OS::Octavia::{type}Profile", provider_name=_PROVIDER, **{data: "{}"})
    return Life(
        f"OS::Octavia::{type}",
        {"name": "heatlite-life", profile: ref("one")},
        ground={"one": one, "two": one},
        update={"description": "second", "enabled": False},
        replace={profile: ref("two")},
        **_OPTIONS | more,
    )


LIVES = {
    "flavor": Life(
        "OS::Nova::Flavor",
        {
            "name": "heatlite-life",
            "flavorid": "heatlite-life-id",
            "ram": 64,
            "vcpus": 1,
            "is_public": False,
            "extra_specs": {"a": 1},
        },
        ground=_PROJECTS,
        update={"extra_specs": {"b:c": "2"}, "tenants": [ref("one")]},
        replace={"ram": 128},
        vary={"extra_specs": {"a": 2, "b": 3}, "tenants": [ref("two")]},
        attributes={"is_public": False, "extra_specs": {"a": "1"}},
        admin=True,
    ),
    "nova_quota": _quota("Nova", shown={"cores": 20}),
    "cinder_quota": _quota("Cinder", crashes=True, shown={"volumes": 20}),
    "neutron_quota": _quota("Neutron", shown={"port": 20}),
    "octavia_quota": _quota("Octavia", shown={"pool": 20}),
    "qos_specs": Life(
        "OS::Cinder::QoSSpecs",
        {"specs": {"read_iops_sec": 100, "consumer": "front-end"}},
        update={"specs": {"write_iops_sec": 200}},
        replace={"name": "heatlite-life"},
        vary={"specs": {"read_iops_sec": 300, "total_bytes_sec": 1}},
        **_OPTIONS,
        shown={"consumer": "front-end", "specs": {"read_iops_sec": "100"}},
    ),
    "qos_association": Life(
        "OS::Cinder::QoSAssociation",
        {"qos_specs": ref("slow"), "volume_types": [ref("one")]},
        ground={
            **{x: resource("OS::Cinder::QoSSpecs", specs={"a": 1}) for x in ("slow", "fast")},
            **{x: resource("OS::Cinder::VolumeType", name=f"qos-life-{x}") for x in ("one", "two")},
        },
        update={"volume_types": [ref("two")]},
        replace={"qos_specs": ref("fast")},
        vary={"volume_types": [ref("two")]},
        **_OPTIONS,
    ),
    "flavor_profile": _profile(
        "FlavorProfile", "flavor_data", "compute_flavor", shown={"flavor_data": "{}"}
    ),
    "zone_profile": _profile(
        "AvailabilityZoneProfile",
        "availability_zone_data",
        "compute_zone",
        shown={"availability_zone_data": "{}"},
    ),
    "balancer_flavor": _offer(
        "Flavor", "flavor_profile", "flavor_data", attributes={"flavor_profile_id": UUID}
    ),
    "balancer_zone": _offer(
        "AvailabilityZone",
        "availability_zone_profile",
        "availability_zone_data",
        attributes={"availability_zone_profile_id": UUID},
    ),
}
