"""A row of the table of lives."""


class Life:
    """The arguments of `check_lifecycle`, and some of the `attributes` that it must return.

    On a real cloud an `admin` row runs as HEATLITE_TEST_ADMIN_CLOUD, and one that is
    `simulator_only`, for the reason given, is skipped. There, `served` names a property that is
    given the URL of a small file.
    """

    def __init__(
        self,
        type,
        properties,
        *,
        attributes=None,
        admin=False,
        simulator_only="",
        served="",
        **more,
    ):
        self.type = type
        self.properties = properties
        self.attributes = attributes or {}
        self.admin = admin
        self.simulator_only = simulator_only
        self.served = served
        self.arguments = more


def resource(type, /, **properties):
    return {"type": type, "properties": properties}


def ref(name):
    return {"get_resource": name}


def attr(*path):
    return {"get_attr": list(path)}
