from tests.lives.case import Life, ref, resource

_SERVER = {
    "image": "cirros",
    "flavor": "m1.nano",
    "networks": [{"allocate_network": "none"}],
    "user_data_format": "SOFTWARE_CONFIG",
    "software_config_transport": "POLL_TEMP_URL",
}
_CONFIG = resource(
    "OS::Heat::StructuredConfig",
    config={"a": {"get_input": "a"}},
    inputs=[{"name": "a"}, {"name": "r", "replace_on_change": True}],
)
_PARTS = [{"tool": "script", "config": "true", "actions": ["CREATE"]}]
_TYPES = {"deployment": "SoftwareDeployment", "structured": "StructuredDeployment"}
_UPDATABLE = ("name", "config", "input_values", "actions")
_RUN = {
    **{
        f"drift {x}": "a deployment is a run in a guest, and no object of the cloud"
        for x in _UPDATABLE
    },
    **{
        f"take-out {x}": "that is another run, which `show` rightly calls an UPDATE"
        for x in _UPDATABLE
    },
}


def _on_a_server(type, target, **more):
    """Nobody answers."""
    properties = {"config": ref("config"), "signal_transport": "NO_SIGNAL", **target}
    around = {"vm": resource("OS::Nova::Server", **_SERVER), "config": _CONFIG}
    return Life(f"OS::Heat::{type}", properties, resources=around, keeps_resources=True, **more)


LIVES = {
    "polling_server": Life(
        "OS::Nova::Server", _SERVER, attributes={"networks": {}, "first_address": ""}
    ),
    "component": Life(
        "OS::Heat::SoftwareComponent",
        {"configs": _PARTS},
        replace={"options": {"a": 1}},
        attributes={"config": {"configs": _PARTS}},
    ),
    **{
        name: _on_a_server(
            type,
            {"server": ref("vm"), "actions": ["CREATE", "UPDATE", "DELETE"]},
            update={"input_values": {"a": 1}},
            replace={"input_values": {"r": 1}},
            attributes={"deploy_status_code": None},
            excused=_RUN,
        )
        for name, type in _TYPES.items()
    },
    **{
        f"{name}_group": _on_a_server(
            f"{type}Group",
            {"servers": {"one": ref("vm")}},
            update={"servers": {"two": ref("vm")}},
            attributes={"deploy_stdouts": {"one": None}},
        )
        for name, type in _TYPES.items()
    },
    "answered_deployment": Life(
        "OS::Heat::SoftwareDeployment",
        {"server": "any", "signal_transport": "TEMP_URL_SIGNAL"},
        attributes={"deploy_status_code": 0},
        excused=_RUN,
        simulator_only="only a simulated guest answers for a server that is in no stack",
    ),
}
