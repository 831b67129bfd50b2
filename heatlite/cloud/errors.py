"""The exceptions of cloud calls. Every failed call raises one of these, whichever client made it."""

from heatlite.errors import HeatliteError


class CloudError(HeatliteError):
    """The cloud refused a request, or an object ended in a bad state."""

    #: The object is not at fault, so the same step may succeed later.
    transient = False
    #: The service has answered 503 to this change for less than `outage_patience`. A caller that
    #: checks what happened and then tries again should not count this attempt against its limit.
    in_outage = False
    #: The type that the service gave the error, such as Neutron's "OverQuota", if it gave one.
    kind: str | None = None

    def __init__(self, message: str, status: int | None = None, request_id: str | None = None):
        super().__init__(message)
        self.status = status
        self.request_id = request_id


class BadState(CloudError):
    """An object went to a status other than the one that was awaited.

    `facts` hold that `status`, and the cloud's `explanation` and `code` if it gave any.
    """

    def __init__(self, message: str, **facts: str) -> None:
        super().__init__(message)
        self.facts = facts


class NotFound(CloudError):
    """The object does not exist."""


class Conflict(CloudError):
    """The object is busy or in the wrong state (HTTP 409)."""


class Unavailable(CloudError):
    """The cloud could not be reached or is overloaded, and the request had no effect."""

    transient = True
    #: Seconds for which the cloud asked to be left alone.
    retry_after = 0.0


class Dropped(Unavailable):
    """The connection was accepted, and then closed with no reply."""


class NotRouted(Unavailable):
    """A gateway answered 404 in the service's place, which says nothing about the object.

    Its `status` is None, so that no caller takes it for the service's own 404.
    """


class OutcomeUnknown(Unavailable):
    """A changing request got no clear answer: it may have taken effect, or may yet."""


class AuthenticationFailed(CloudError):
    """The credentials are wrong or have expired."""

    transient = True
