"""What the HTTP service offers a resource as `host.api`: credentials for its guest (the software on
a server), and records in the software config and deployment API."""

from typing import Any

from heatlite.cloud.messaging import MessageQueue


class ApiAccess:
    """What the service offers a resource: credentials for its guest, and records in the API.

    This base class offers nothing, as on the command line.
    """

    def credentials(self, kind: str) -> dict[str, Any]:
        """Return credentials with which a guest can reach this resource and no other.

        `kind` is "cfn" for a key pair, "token", or "heat" or "zaqar" for a Keystone login, which is
        empty until `issue_login`. Raises `InvalidValue` if the service cannot give that kind.
        """
        return {}

    def query_url(self) -> str | None:
        """Return the URL of the CloudFormation query API, or None."""
        return None

    def issue_login(self) -> None:
        """Create the guest's Keystone login, which is deleted with the resource. Safe to repeat."""

    def queue(self, name: str) -> MessageQueue | None:
        """Return a Zaqar queue that the guest's login can use, or None before `issue_login`.

        The queue is deleted with the login.
        """
        return None

    def publish(self, kind: str, record: dict[str, Any]) -> None:
        """Make a "config" or a "deployment" visible to the project in the API, until `withdraw`."""

    def withdraw(self, kind: str, record_id: str) -> None:
        """Remove a published record from the API. It is no error if the record is not there."""

    def config(self, config_id: str) -> dict[str, Any] | None:
        """Return one of the project's software configs, whichever stack or client made it, or None."""
        return None

    def deployed_to(self, server_id: str) -> dict[str, dict[str, Any]]:
        """Return the config of each of the project's deployments to that server, by deployment id."""
        return {}

    def check_deployable(self, server_id: str) -> None:
        """Raises `InvalidValue` if a server of another stack would never see a deployment."""
