"""Makes the simulator's Swift behave as Ceph's RADOS Gateway.

It follows Pacific (16.2) with its default settings, except that the account is in the URL.
"""

from typing import TYPE_CHECKING

from heatlite.simulator import swift
from heatlite.simulator.api import Answer, Refusal, Reply, Request
from heatlite.simulator.state import CloudState

if TYPE_CHECKING:
    from heatlite.simulator.simulator import Simulator


def set_up(simulator: "Simulator") -> None:
    simulator.knobs.layers.append(_answer)


def _answer(cloud: CloudState, request: Request, answer: Answer) -> Reply:
    if request.service != swift.API.service:
        return answer(cloud, request)
    if request.headers.get("x-versions-location"):
        # `get_swift_versioning_settings` in src/rgw/rgw_rest_swift.cc.
        raise Refusal(412, "PreconditionFailed")
    if "temp_url_sig" in request.query:
        if not _is_signed(cloud, request):
            raise Refusal(403, "AccessDenied")
        return swift.API.serve(cloud, request)
    reply = answer(cloud, request)
    if request.method in ("GET", "HEAD") and request.path.count("/") <= 1:
        # `dump_account_metadata` in src/rgw/rgw_rest_swift.cc. The amount is not simulated.
        reply.headers["x-account-bytes-used-actual"] = "0"
    for entry in reply.body if isinstance(reply.body, list) else ():
        if "last_modified" in entry:
            # `dump_time` in src/rgw/rgw_rest.cc gives milliseconds, and the zone.
            entry["last_modified"] = entry["last_modified"][:-3] + "Z"
    return reply


def _is_signed(cloud: CloudState, request: Request) -> bool:
    """Whether RADOS Gateway would accept the signature of the request's temporary URL.

    `TempURLEngine` in src/rgw/rgw_swift_auth.cc knows only the account's keys, and only SHA-1. It
    lets the signed path begin at the version, but not for a prefix.
    """
    mounted = f"/{swift.API.mount}/v1"
    roots = [mounted] if "temp_url_prefix" in request.query else [mounted, "/v1"]
    headers = swift.account(cloud)["headers"]
    return any(swift.is_signed(cloud, request, headers, ["sha1"], root) for root in roots)
