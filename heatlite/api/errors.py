"""The API's errors, in Heat's format, and in Heat's wording where clients match on that."""

from http import HTTPStatus
from typing import Any

from heatlite.cloud.errors import AuthenticationFailed, CloudError
from heatlite.engine import Busy
from heatlite.errors import HeatliteError, Refused
from heatlite.store.records import StoreError
from heatlite.template.faults import Fault, LimitExceeded, TemplateError

_MOST_FAULTS, _LONGEST_MESSAGE = 50, 20_000
#: By the kind of a fault: Heat's type of error, and its words.
_KINDS = {
    "missing parameter": ("UserParameterMissing", "The Parameter ({name}) was not provided."),
    "undeclared parameter": (
        "UnknownUserParameter",
        "The Parameter ({name}) was not defined in template.",
    ),
    "unknown version": ("InvalidTemplateVersion", "The template version is invalid."),
    "unknown section": ("InvalidTemplateSection", "The template section is invalid: {name}"),
    "immutable parameter": (
        "ImmutableParameterModified",
        "The following parameters are immutable and may not be updated: {name}",
    ),
    "no integer": ("StackValidationFailed", "{resource}: : Value {value} is not an integer"),
}
#: The same for a template that does not fit its facade. Clients compare these messages whole.
_FACADES = {
    "facade parameter missing": "Required property {name} for facade {type} missing in provider",
    "facade parameter added": "Provider requires property {name} unknown in facade {type}",
    "facade parameter type": "Property {name} type mismatch between facade {type} and provider",
    "facade output missing": "Attribute {name} for facade {type} missing in provider",
}


class ApiError(HeatliteError):
    """An error with an HTTP status. `kind` is Heat's name for the error."""

    def __init__(self, status: int, kind: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.kind = kind

    def body(self) -> dict[str, Any]:
        status = HTTPStatus(self.status)
        error = {"type": self.kind, "message": str(self)[:_LONGEST_MESSAGE], "traceback": None}
        explanation = f"{status.description or status.phrase}."
        return {"code": status, "title": status.phrase, "explanation": explanation, "error": error}


def bad_request(message: str) -> ApiError:
    return ApiError(400, "HTTPBadRequest", message)


def not_supported(what: str) -> ApiError:
    return ApiError(400, "NotSupported", f"{what} is not supported.")


def not_found(noun: str, name: str) -> ApiError:
    return ApiError(404, "EntityNotFound", f"The {noun} ({name}) could not be found.")


def forbidden(what: str) -> ApiError:
    return ApiError(403, "Forbidden", f"You are not authorized to use {what}.")


def unauthenticated() -> ApiError:
    return ApiError(401, "NotAuthenticated", "The request needs a valid token.")


def in_progress(message: str) -> ApiError:
    return ApiError(409, "ActionInProgress", message)


def hung_up() -> ApiError:
    return ApiError(408, "RequestTimeout", "The client hung up before the work began.")


def over_limit(message: str) -> ApiError:
    return ApiError(413, "RequestLimitExceeded", message)


def translated(error: HeatliteError, region: str = "") -> ApiError:
    """Convert any of heatlite's errors to the one that Heat would send.

    `region` is the service's own region, which one of Heat's messages names.
    """
    match error:
        case ApiError():
            return error
        case LimitExceeded():
            return over_limit(str(error))
        case TemplateError():
            return _of_faults([one for one in error.faults if not one.warning], region)
        case Refused():
            return ApiError(400, "StackValidationFailed", str(error))
        case Busy():
            return in_progress("The stack has an action in progress.")
        case StoreError():
            # The error's own text names the operator's files or database.
            return ApiError(503, "StoreUnavailable", "The store cannot be used; try again later.")
        case AuthenticationFailed():
            return ApiError(403, "AuthorizationFailure", str(error))
        case CloudError() if error.transient:
            return ApiError(503, "ServiceUnavailable", str(error))
    return ApiError(400, "Error", str(error))


def output_error(output: dict[str, Any]) -> str:
    """Return the message for an output that could not be resolved, worded as Heat words it."""
    facts = output.get("facts", {})
    cause = _heat_wording(facts) or output["error"]
    if "owner" in facts:
        return f"Error in {facts['owner']} output {facts['output']}: {cause}"
    return str(cause)


def _heat_wording(facts: dict[str, str]) -> str | None:
    """Return Heat's message for a template error with these facts, or None if it has none."""
    try:
        return _KINDS[facts["kind"]][1].format_map(facts)
    except KeyError:
        return None


def _of_faults(faults: list[Fault], region: str) -> ApiError:
    """Return one API error for a template's errors, beginning with Heat's words for the first."""
    facts = faults[0].facts if faults else {}
    kind, worded = "StackValidationFailed", _heat_wording(facts)
    lines = [str(fault) for fault in faults[:_MOST_FAULTS]]
    if len(faults) > _MOST_FAULTS:
        lines.append(f"and {len(faults) - _MOST_FAULTS} more faults")
    if facts.get("kind") in _FACADES:
        lines = [_FACADES[facts["kind"]].format_map(facts)]
    elif facts.get("kind") == "missing service":
        kind = "ResourceTypeUnavailable"
    elif worded and "region" in facts and facts["kind"] == "unknown section":
        # Clients compare this message whole, so it has no line number and stands alone.
        lines = [
            "Failed validating stack template using Heat endpoint at region "
            f'"{facts["region"] or region}" due to "ERROR: {worded}"'
        ]
    elif worded and "path" in facts:
        lines.insert(0, f"Property error: : {facts['path']}: : {worded}")
    elif worded:
        kind = _KINDS[facts["kind"]][0]
        lines.insert(0, worded)
    return ApiError(400, kind, "\n".join(lines))
