from tests.lives.case import Life, ref, resource

_SERVER = {
    "image": "cirros",
    "flavor": "m1.nano",
    "networks": [{"allocate_network": "none"}],
    "user_data_format": "SOFTWARE_CONFIG",
    "software_config_transport": "POLL_TEMP_URL",
}
# Nobody answers on a real cloud.
_SILENT = {"config": ref("config"), "signal_transport": "NO_SIGNAL"}
_AROUND = {
    "vm": resource("OS::Nova::Server", **_SERVER),
    "config": resource(
        "OS::Heat::StructuredConfig",
        config={"a": {"get_input": "a"}},
        inputs=[{"name": "a"}, {"name": "r", "replace_on_change": True}],
    ),
}

LIVES = {
    "deployment": Life(
        "OS::Heat::SoftwareDeployment",
        {**_SILENT, "server": ref("vm"), "actions": ["CREATE", "UPDATE", "DELETE"]},
        update={"input_values": {"a": 1}},
        replace={"input_values": {"r": 1}},
        resources=_AROUND,
        attributes={"deploy_status_code": None},
    ),
    "structured_deployment": Life(
        "OS::Heat::StructuredDeployment",
        {"config": ref("config"), "server": ref("vm"), "signal_transport": "TEMP_URL_SIGNAL"},
        update={"input_values": {"a": 1}},
        replace={"input_key": "other"},
        resources=_AROUND,
        attributes={"deploy_status_code": 0},
        simulator_only="it needs a guest that answers",
    ),
    **{
        name: Life(
            f"OS::Heat::{type}",
            {**_SILENT, "servers": {"one": ref("vm")}},
            update={"servers": {"two": ref("vm")}},
            resources=_AROUND,
            attributes={"deploy_stdouts": {"one": None}},
        )
        for name, type in (
            ("group", "SoftwareDeploymentGroup"),
            ("structured_group", "StructuredDeploymentGroup"),
        )
    },
    "component": Life(
        "OS::Heat::SoftwareComponent",
        {"configs": [{"tool": "script", "config": "true", "actions": ["CREATE"]}]},
        replace={"options": {"a": 1}},
        attributes={
            "config": {"configs": [{"tool": "script", "config": "true", "actions": ["CREATE"]}]}
        },
    ),
}
