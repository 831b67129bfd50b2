"""The resource type OS::Heat::MultipartMime, which joins configurations into one cloud-init message."""

import contextlib
import email
import hashlib
import json
import posixpath
from collections.abc import Iterable
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from typing import Any

from heatlite.plugin import InvalidValue, NotKnownYet, Schema, is_known, prop
from heatlite.resources.software.config import Config, config_text


class Part(Schema):
    """An entry of `parts`: one configuration in the message."""

    config: str = prop("The part's text, or a reference to a configuration.")
    filename: str | None = prop("A file name for it.", default=None)
    type: str = prop(
        "Whether it is text, or itself a message whose parts are taken over.",
        default="text",
        choices=["text", "multipart"],
    )
    subtype: str | None = prop("Its MIME subtype, such as x-shellscript.", default=None)


class MultipartMime(Config):
    """Several configurations in one MIME message, as cloud-init reads it.

    The same parts always give the same message, so an update replaces no server needlessly.

    A part of type `multipart` adds its own parts to the message. If it holds other text, such as a
    script, that becomes one part. Heat leaves such text out, and so does a message that Heat or an
    earlier release built, until it is replaced.
    """

    class Properties(Schema):
        parts: list[Part] = prop("The parts, in order.", default=[])
        group: str = prop("The tool on the server that applies it.", default="Heat::Ungrouped")

    def validate(self) -> None:
        for index, part in enumerate(self.props.parts):
            for key in ("filename", "subtype"):
                if not (getattr(part, key) or "").isprintable():
                    raise InvalidValue(f"a part's {key} must be one line", "parts", index, key)

    def foresee(self) -> Iterable[str]:
        """Build the message during a plan, so that a faulty part is refused before anything is made."""
        with contextlib.suppress(NotKnownYet):
            self.content()
        return ()

    def handle_create(self) -> None:
        self.host.data["keeps_text"] = True
        super().handle_create()

    def content(self) -> str:
        if not is_known(self.props.given()):
            raise NotKnownYet
        parts = [(part, config_text(self.host, part.config)) for part in self.props.parts]
        texts = [text for _, text in parts]
        # The same parts give the same message, and none of them can hold their own digest.
        boundary = "=" * 15 + hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:19] + "=="
        message = MIMEMultipart(boundary=boundary)
        for index, (part, text) in enumerate(parts):
            for each in self._messages(index, part, text):
                message.attach(each)
        self.host.conceal(encoded := message.as_string(), texts)
        return encoded

    def _messages(self, index: int, part: Part, text: str) -> list[Any]:
        if part.type == "multipart":
            inner = email.message_from_string(text)
            if inner.is_multipart():
                return list(inner.get_payload())
            # Heat and earlier releases left other text out, and a configuration never changes.
            if not text.strip() or (self.physical_id and not self.recall("keeps_text")):
                return []
            if inner.get_content_maintype() == "multipart":
                cause = "the config is a multipart message in which no part can be found"
                raise InvalidValue(cause, "parts", index, "config")
            if "Content-Type" in inner:
                return [inner]
        message = MIMEText(text, part.subtype or posixpath.splitext(part.filename or "plain")[0])
        if part.filename:
            message.add_header("Content-Disposition", "attachment", filename=part.filename)
        return [message]
