"""A row of the table of lives."""

import re


class Like:
    """Stands for any value whose text matches the pattern, such as one that the cloud makes up."""

    def __init__(self, pattern):
        self.pattern = pattern

    def __eq__(self, value):
        return re.fullmatch(self.pattern, str(value)) is not None

    def __repr__(self):
        return f"Like({self.pattern!r})"


ADDRESS = Like(r"(\d+\.){3}\d+")
UUID = Like("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Life:
    """The arguments of `check_lifecycle`, and some of the `attributes` that it must return.

    A type that has no attribute but `show` has `shown` instead: some fields of the cloud's record.

    On a real cloud an `admin` row runs as HEATLITE_TEST_ADMIN_CLOUD, and one that is
    `simulator_only`, for the reason given, is skipped. There, `served` names a property that is
    given the URL of a small file.

    For the guarantees, `vary` has another value for each property that can be updated or that names
    an object; booleans, names and descriptions need none. `alongside` has, by property, the other
    properties that it needs changed. A property is changed behind heatlite's back by an update that
    the store then forgets, unless `behind` has a function of the lab and the physical id for it.
    `excused` gives the reason why a guarantee does not hold: its keys are "drift PROPERTY",
    "take-out PROPERTY" and "spelling PROPERTY". `provided` has, by noun, the name of what a
    simulated operator must have made for `vary`.
    """

    def __init__(
        self,
        type,
        properties,
        *,
        attributes=None,
        shown=None,
        admin=False,
        simulator_only="",
        served="",
        vary=None,
        alongside=None,
        behind=None,
        excused=None,
        provided=None,
        **more,
    ):
        self.type = type
        self.properties = properties
        self.attributes = attributes or {}
        self.shown = shown or {}
        self.admin = admin
        self.simulator_only = simulator_only
        self.served = served
        self.vary = vary or {}
        self.alongside = alongside or {}
        self.behind = behind or {}
        self.excused = excused or {}
        self.provided = provided or {}
        self.arguments = more


def resource(type, /, **properties):
    return {"type": type, "properties": properties}


def ref(name):
    return {"get_resource": name}


def attr(*path):
    return {"get_attr": list(path)}
