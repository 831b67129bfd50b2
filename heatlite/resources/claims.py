"""A mixin for resource types that claim a unique name but cannot give it up to another resource.

A claim is a key for something that only one resource can have, such as a name. A plan uses the
claims to find two resources that conflict.
"""

from heatlite.plugin import Resource


class KeepsClaims(Resource):
    """A resource that releases nothing when another resource wants what it has claimed.

    Its own update may free the name in time. If not, the cloud refuses the other resource, and no
    harm is done.
    """

    def handle_release(self, contested: set[str]) -> None:
        pass
