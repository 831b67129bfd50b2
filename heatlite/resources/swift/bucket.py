"""The resource type AWS::S3::Bucket, a Swift container described as in CloudFormation."""

from typing import Any, ClassVar

from heatlite.plugin import Schema, is_known, prop
from heatlite.resources.key_value import KeyValue
from heatlite.resources.swift.account import Headers
from heatlite.resources.swift.base import SwiftContainer, entries, header

#: Who may read and who may write, besides the project's operators. Swift has no anonymous writing.
_ACCESS = {
    "Private": ("", ""),
    "PublicRead": (".r:*", ""),
    "PublicReadWrite": (".r:*", "*:*"),
    "AuthenticatedRead": ("{project}:*", ""),
    "BucketOwnerRead": ("", ""),
    "BucketOwnerFullControl": ("", ""),
}
_TAG, _WEBSITE = "x-container-meta-s3-tag", "WebsiteConfiguration"
_PAGES = {f"{kind}Document": f"x-container-meta-web-{kind.lower()}" for kind in ("Index", "Error")}


class Website(Schema):
    """The value of `WebsiteConfiguration`."""

    IndexDocument: str | None = prop("The object that stands for a folder.", default=None)
    ErrorDocument: str | None = prop("The suffix of error pages' names.", default=None)


class Bucket(SwiftContainer):
    """A Swift container with a generated name, which is its reference.

    The project's Swift operators always have full access. With `AccessControl`, `PublicRead` lets
    anyone read. `PublicReadWrite` also lets any user of the cloud write, since Swift has no
    anonymous writing. `AuthenticatedRead` lets the project's users read. The other values add
    nothing.

    `WebsiteConfiguration` needs Swift's `staticweb` middleware.
    """

    prefixes: ClassVar = {"Tags": f"{_TAG}-", _WEBSITE: tuple(_PAGES.values())}

    class Properties(Schema):
        AccessControl: str | None = prop(
            "Who may use it.", default=None, choices=[*_ACCESS], update=True
        )
        Tags: list[KeyValue] | None = prop("Metadata, named S3-Tag-KEY.", default=None, update=True)
        WebsiteConfiguration: Website | None = prop(
            "Settings for Swift's static web sites.", default=None, update=True
        )

    def validate(self) -> None:
        if is_known(self.props.given()):
            _metadata(self.props.given())

    def headers(self, given: dict[str, Any]) -> dict[str, Headers]:
        return {"AccessControl": self._access(given.get("AccessControl")), **_metadata(given)}

    def headers_as_property(self, name: str, headers: Headers) -> Any:
        if name == "AccessControl":
            found = dict.fromkeys(self._access(None), "") | headers
            return next((one for one in _ACCESS if self._access(one) == found), headers)
        if name == "Tags":
            tags = entries(headers, _TAG, (tag.key for tag in self.props.Tags or ()))
            return [{"Key": key, "Value": value} for key, value in tags.items()]
        return {key: headers[one] for key, one in _PAGES.items() if one in headers}

    def _access(self, value: str | None) -> Headers:
        read, write = (
            one.format(project=self.cloud.project_id) for one in _ACCESS[value or "Private"]
        )
        return {"x-container-read": read, "x-container-write": write}


def _metadata(given: dict[str, Any]) -> dict[str, Headers]:
    parts: dict[str, Headers] = {"Tags": {}, _WEBSITE: {}}
    for index, tag in enumerate(given.get("Tags") or ()):
        parts["Tags"] |= header(f"{_TAG}-{tag['Key']}", tag["Value"], "Tags", index)
    for key, page in (given.get(_WEBSITE) or {}).items():
        parts[_WEBSITE] |= header(_PAGES[key], page, _WEBSITE)
    return parts
