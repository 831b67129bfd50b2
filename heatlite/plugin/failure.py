"""How an action fails."""

from heatlite.errors import HeatliteError
from heatlite.scheduler import Timeout
from heatlite.template.faults import InvalidValue, Location


class ResourceFailure(HeatliteError):
    """`path` leads from the root stack to the innermost resource that failed."""

    def __init__(self, path: str, action: str, cause: BaseException) -> None:
        self.path = path
        self.action = action
        self.reason = describe(cause)
        self.request_id: str | None = getattr(cause, "request_id", None)
        self.transient = bool(getattr(cause, "transient", False))
        self.location: Location | None = None
        super().__init__(f"{path}: {self.reason}")


def describe(error: BaseException) -> str:
    if isinstance(error, HeatliteError | InvalidValue | Timeout):
        return str(error)
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
