"""Plausible values for the parameters that a template leaves without one."""

import itertools
import re
import uuid
from typing import Any

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from heatlite.template.definition import Library
from heatlite.template.faults import InvalidValue
from heatlite.template.gather import gather
from heatlite.template.limits import Limits
from heatlite.template.parameters import LIST, Parameter
from heatlite.template.rules import Choices, Range

PUBLIC_KEY = (
    ed25519.Ed25519PrivateKey.from_private_bytes(bytes(32))
    .public_key()
    .public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
    .decode()
)
#: The first pattern that a parameter's name matches gives its value. `{n}` counts up from 10.
_BY_NAME = {
    r"pub(lic)?_?(ssh_)?keys?$|^ssh_keys$": PUBLIC_KEY,
    r"mac(_address)?$": "fa:16:3e:00:00:{n:02x}",
    r"cidr$|whitelist": "10.200.0.0/16",
    r"gateway$": "10.200.0.1",
    r"pool_start$": "10.200.0.2",
    r"pool_end$": "10.200.0.250",
    r"^floating_?ip(_id)?$": "{uuid}",
    r"(^|_)(ip|vip|ips)(_\d+|_addr)?$|ipaddr|dns_servers|^backend\d": "10.200.0.{n}",
    r"(_port(_\d)?|^port)$": "{n}00",
    r"^size|_size": "1",
    r"^lengths$": "8,9,10",
    r"^(public|external|fip)_net|publicnet": "public",
    r"zone(_name)?$": "nova",
    r"^region$": "RegionOne",
    r"_url$": "http://made-up.example/",
    r"email$": "user@made-up.example.org",
}
_OTHER_TEXTS = ("madeup1", "Madeup12", "Made-up-12", "{uuid}")


def made_up_values(template: str, environments: list[str]) -> dict[str, Any]:
    """Raises `TemplateError`."""
    definition = gather(template, environments, {}, Limits())
    library = Library(definition, Limits())
    environment = library.environment()
    given = {**environment.parameter_defaults, **environment.parameters}
    numbers = itertools.count(10)
    return {
        name: _value(parameter, next(numbers))
        for name, parameter in library.template(definition.template).parameters.items()
        if parameter.default is None and given.get(name) is None
    }


def _value(parameter: Parameter, number: int) -> Any:
    name, rules = parameter.name.lower(), [one.rule for one in parameter.restrictions]
    candidates: list[Any] = [rule.allowed[0] for rule in rules if isinstance(rule, Choices)]
    candidates += [rule.min for rule in rules if isinstance(rule, Range) and rule.min]
    texts = [text for pattern, text in _BY_NAME.items() if re.search(pattern, name)][:1]
    if parameter.type in ("string", LIST):
        texts += [f"made-up-{name.replace('_', '-')}", *_OTHER_TEXTS]
    candidates += [text.format(n=number, uuid=uuid.UUID(int=number)) for text in texts]
    candidates.append({"number": 60 if "timeout" in name else 2, "json": "{}"}.get(parameter.type))
    for candidate in [one for one in candidates if one is not None] + ["true"]:
        try:
            parameter.accept(candidate, Limits())
        except InvalidValue:
            continue
        return candidate
    return ""
