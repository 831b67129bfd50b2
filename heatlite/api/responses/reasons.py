"""Words the failure of a resource as Heat does, since clients such as Tacker parse the text."""

from http import HTTPStatus

from heatlite.store.records import Cause, Event, Row, Stack

#: Heat's names for errors of the engine. Any other keeps the name of its class.
_ERRORS = {
    "BadState": "ResourceInError",
    "CloudError": "Error",
    "HeatliteError": "Error",
    "InvalidValue": "ValueError",
    "Refused": "Error",
    "TemplateError": "StackValidationFailed",
}
#: OpenStack's clients name an error after its HTTP status.
_HTTP_ERRORS = {str(status.value): status.phrase.replace(" ", "") for status in HTTPStatus}
#: By the kind of a refusal, the whole reason of its event.
_EVENTS = {
    "restricted": "{action} is restricted for resource.",
    "suspended": "Cannot signal resource during SUSPEND",
}


def of_record(record: Stack | Row) -> str:
    """Return the status reason of a stack or a resource."""
    if record.cause is None:
        return record.reason
    return _worded(record.cause, is_stack=isinstance(record, Stack)) + record.guest_text


def of_event(event: Event) -> str:
    """Return the reason of an event."""
    if event.cause is None:
        return event.reason
    facts = event.cause["facts"]
    if event.path and len(event.cause["trail"]) == 1 and facts.get("kind") in _EVENTS:
        return _EVENTS[facts["kind"]].format_map(facts)
    if event.cause["trail"][0][1] == "SIGNAL":
        return event.reason
    return _worded(event.cause, is_stack=not event.path)


def _worded(cause: Cause, is_stack: bool) -> str:
    """Return Heat's form `ERROR: PATH: MESSAGE`. For a stack, the action that failed comes first."""
    error, message = _error_and_message(cause["facts"])
    path: list[str] = []
    failing = cause["trail"][-1][1]
    for name, action in reversed(cause["trail"]):
        if action != failing:
            # Heat joins paths only while the action is the same. Otherwise it quotes the nested stack.
            error, path, message = "", [], _of_stack(failing, _joined(error, path, message))
        path.insert(0, f"resources[{name}]" if name.isdigit() else f"resources.{name}")
        failing = action
    reason = _joined(error, path, message)
    return _of_stack(failing, reason) if is_stack else reason


def _joined(error: str, path: list[str], message: str) -> str:
    return ": ".join(filter(None, (error, ".".join(path), message)))


def _of_stack(action: str, reason: str) -> str:
    return f"Resource {action} failed: {reason}"


def _error_and_message(facts: dict[str, str]) -> tuple[str, str]:
    error, message = facts["error"], facts["message"]
    if facts.get("kind") == "restricted":
        return "ResourceActionRestricted", _EVENTS["restricted"].format_map(facts)
    if error == "BadState":
        account = facts["explanation"] or "Unknown"
        if facts["code"]:
            account = f"Message: {account}, Code: {facts['code']}"
        message = f'Went to status {facts["status"]} due to "{account}"'
    return _HTTP_ERRORS.get(facts.get("http_status", "")) or _ERRORS.get(error, error), message
