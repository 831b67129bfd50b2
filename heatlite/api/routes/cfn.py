"""The routes of Heat's CloudFormation API that servers and alarms call: signal URLs, wait condition
URLs, and metadata.

A request carries an AWS signature in place of a Keystone token.
"""

import json
import re
from collections.abc import Callable
from typing import Any
from xml.etree import ElementTree

from heatlite.api.errors import ApiError, translated
from heatlite.api.guests.access import denied, guest_by_signature
from heatlite.api.guests.signals import deliver_from
from heatlite.api.http.call import Call
from heatlite.api.http.routing import Reply, route
from heatlite.api.quotas import Queue
from heatlite.api.responses import views
from heatlite.errors import HeatliteError

_ARN = "/{arn}/{name}/{id}/resources/{resource}"
_ACTION = "DescribeStackResource"
_OWN_CODES = ("IncompleteSignature", "InvalidAction")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
Handler = Callable[[Call], dict[str, Any]]


def _signed(method: str, path: str) -> Callable[[Handler], Handler]:
    """Register a handler whose result, at most one element, is sent as XML or on request as JSON."""

    def add(handler: Handler) -> Handler:
        def answer(call: Call) -> Reply:
            try:
                status, body = 200, handler(call)
            except HeatliteError as error:
                status, body = _failure(translated(error))
            if call.value("ContentType") == "JSON":
                return Reply(status, body)
            text = b"".join(ElementTree.tostring(_element(*item)) for item in body.items())
            return Reply(status, text, {"Content-Type": "application/xml; charset=UTF-8"})

        route(method, path, None, Queue.SIGNALS)(answer)
        return handler

    return add


@_signed("POST", "/v1/signal" + _ARN)
def signal(call: Call) -> dict[str, Any]:
    deliver_from(call, guest_by_signature(call))
    return {}


@_signed("PUT", "/v1/waitcondition" + _ARN)
def signal_handle(call: Call) -> dict[str, Any]:
    signal(call)
    return {"resource": call.path["resource"]}


@_signed("GET", "/v1")
def describe_resource(call: Call) -> dict[str, Any]:
    if call.value("Action") != _ACTION:
        raise ApiError(400, "InvalidAction", f"The only action that is supported is {_ACTION}.")
    guest = guest_by_signature(call)
    stack = guest.stack
    prefix = f"arn:openstack:heat::{guest.root.project}:stacks"
    arn, given = f"{prefix}/{stack.name}/{stack.id}", call.value("StackName")
    known = ((one.stack_name, one.stack_id) for one in guest.places)
    if not any(
        given in (name, stack_id, f"{prefix}/{name}/{stack_id}") for name, stack_id in known
    ):
        raise denied()
    resource = guest.readable(call.value("LogicalResourceId") or "")
    shown = views.resource_summary(resource.row, ())
    detail = {
        "Description": "",
        "LastUpdatedTimestamp": shown["updated_time"],
        "LogicalResourceId": shown["resource_name"],
        "Metadata": resource.metadata(),
        "PhysicalResourceId": shown["physical_resource_id"],
        "ResourceStatus": shown["resource_status"],
        "ResourceStatusReason": shown["resource_status_reason"],
        "ResourceType": shown["resource_type"],
        "StackId": arn,
        "StackName": stack.name,
    }
    return {f"{_ACTION}Response": {f"{_ACTION}Result": {"StackResourceDetail": detail}}}


def _failure(fault: ApiError) -> tuple[int, dict[str, Any]]:
    usual = {403: "AccessDenied", 503: "ServiceUnavailable"}.get(fault.status)
    error = {
        "Type": "Sender" if fault.status < 500 else "Server",
        "Code": fault.kind if fault.kind in _OWN_CODES else usual or "InvalidParameterValue",
        "Message": fault.body()["error"]["message"],
    }
    return fault.status, {"ErrorResponse": {"Error": error}}


def _element(tag: str, content: Any) -> ElementTree.Element:
    element = ElementTree.Element(tag)
    if tag == "Metadata":
        element.text = json.dumps(content, default=str)
    elif isinstance(content, dict):
        element.extend([_element(name, inner) for name, inner in content.items()])
    else:
        element.text = _NOT_XML.sub("\ufffd", content or "")
    return element
