"""Every failed cloud call raises one of these, whichever client made it."""

from heatlite.errors import HeatliteError


class CloudError(HeatliteError):
    """The cloud refused a request, or an object ended in a bad state."""

    #: The object is not at fault, so the same step may succeed later.
    transient = False

    def __init__(self, message: str, status: int | None = None, request_id: str | None = None):
        super().__init__(message)
        self.status = status
        self.request_id = request_id


class NotFound(CloudError):
    """The object does not exist."""


class Conflict(CloudError):
    """The object is busy or in the wrong state (HTTP 409)."""


class Unavailable(CloudError):
    """The cloud could not be reached or is overloaded, and the request had no effect."""

    transient = True
    #: Seconds for which the cloud asked to be left alone.
    retry_after = 0.0


class OutcomeUnknown(Unavailable):
    """A changing request got no clear answer: it may have taken effect, or may yet."""


class AuthenticationFailed(CloudError):
    """The credentials are wrong or have expired."""

    transient = True
