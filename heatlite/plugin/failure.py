"""The exception for a resource's failed action, and the wording of any error for users."""

from heatlite.cloud.errors import BadState, CloudError
from heatlite.errors import HeatliteError
from heatlite.scheduler import Timeout
from heatlite.template.faults import InvalidValue, Location


class ResourceFailure(HeatliteError):
    """An action of a resource has failed.

    `path` leads from the root stack to the innermost resource that failed. `facts` give the cause
    as data, so that the API can word it as Heat does.
    """

    def __init__(self, path: str, action: str, cause: BaseException) -> None:
        self.path = path
        self.action = action
        self.reason = describe(cause)
        self.request_id: str | None = getattr(cause, "request_id", None)
        self.transient = bool(getattr(cause, "transient", False))
        self.location: Location | None = None
        self.facts = _facts_of(cause)
        super().__init__(f"{path}: {self.reason}")


def _facts_of(error: BaseException) -> dict[str, str]:
    facts = {"error": type(error).__name__, "message": str(error)}
    if isinstance(error, CloudError) and error.status:
        facts["http_status"] = str(error.status)
    return facts | (error.facts if isinstance(error, BadState | InvalidValue) else {})


def describe(error: BaseException) -> str:
    """Return an error's message for users. An unexpected kind of error is prefixed with its class."""
    if isinstance(error, HeatliteError | InvalidValue | Timeout):
        return str(error)
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
