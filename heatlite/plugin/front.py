"""What a service adds to one resource: credentials for its guest, and a record in the API."""

from typing import Any

from heatlite.cloud.messaging import MessageQueue


class Front:
    """This one adds nothing, as is the case on the command line."""

    def credentials(self, kind: str) -> dict[str, Any]:
        """With which a guest reaches this resource, and no other. `kind` is "cfn" for a key pair,
        "token", or "heat" or "zaqar" for a Keystone login, which is empty until `issue_login`.

        Raises `InvalidValue` if the service cannot give that kind.
        """
        return {}

    def query_url(self) -> str | None:
        """Where the CloudFormation query API is."""
        return None

    def issue_login(self) -> None:
        """It may be repeated. The login is deleted with the resource."""

    def queue(self, name: str) -> MessageQueue | None:
        """A Zaqar queue that the guest's login opens, or None before `issue_login`. It is deleted
        with the login."""
        return None

    def publish(self, kind: str, record: dict[str, Any]) -> None:
        """Show a "config" or a "deployment" to the project, until `withdraw`."""

    def withdraw(self, kind: str, record_id: str) -> None:
        """One that is not there counts as withdrawn."""

    def config(self, config_id: str) -> dict[str, Any] | None:
        """Any of the project's, whoever made it."""
        return None

    def deployed_to(self, server_id: str) -> dict[str, dict[str, Any]]:
        """The configuration of each of the project's deployments to that server, by its id."""
        return {}

    def check_deployable(self, server_id: str) -> None:
        """Raises `InvalidValue` if a server of another stack would never see a deployment."""
