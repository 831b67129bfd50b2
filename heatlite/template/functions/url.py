"""The intrinsic function `make_url`, which builds a URL from its parts."""

from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode, urlunsplit

from heatlite.template.faults import InvalidValue
from heatlite.template.functions.base import Function, expect, is_data, known, only_keys
from heatlite.template.values import describe
from heatlite.template.versions import Version

if TYPE_CHECKING:
    from heatlite.template.evaluation import Evaluation

_PARTS = ("scheme", "username", "password", "host", "port", "path", "query", "fragment")


def _check(parts: Any, version: Version) -> None:
    """Check the arguments of `make_url`, written or resolved. Calls and unknown values are skipped."""
    only_keys(expect(parts, dict, "the argument"), _PARTS)
    for name, value in parts.items():
        if not is_data(value):
            continue
        if name != "port":
            expect(value, dict if name == "query" else str, name)
            continue
        try:
            valid = 0 < int(value) < 2**16
        except (TypeError, ValueError, OverflowError):
            valid = False
        if not valid:
            raise InvalidValue(f"port must be a number from 1 to 65535, not {describe(value)}")


def _make_url(parts: Any, run: "Evaluation") -> Any:
    _check(parts, run.version)
    scheme, username, password, host, port, path, query, fragment = (
        known(parts).get(name, "") for name in _PARTS
    )
    if ":" in scheme:
        raise InvalidValue("scheme cannot contain ':'")
    login = quote(username, safe="") + (f":{quote(password, safe='')}" if password else "")
    if host.startswith("[") and host.endswith("]"):
        host = host[1:-1]
    host = quote(host, safe=":")
    place = (f"{login}@" if login else "") + (f"[{host}]" if ":" in host else host)
    place += f":{port}" if port else ""
    return urlunsplit((scheme, place, quote(path), urlencode(query, safe="/"), quote(fragment)))


FUNCTIONS = {"make_url": Function(_make_url, form_if_built=_check)}
