"""Builds the user data that a server is given at its first boot, in each `user_data_format`.

Apart from RAW, that is a MIME message which puts the server's metadata where heat-cfntools and
os-collect-config look for it. With HEAT_CFNTOOLS the user's text becomes a file beside it, and is
run if it is a script. With SOFTWARE_CONFIG it goes to cloud-init itself, unless it is an
Ignition config, which stays one.
"""

import base64
import email
import json
import uuid
from typing import Any
from urllib.parse import urlsplit

from heatlite.plugin import InvalidValue, Resource
from heatlite.resources.nova import ignition
from heatlite.resources.nova.spec import ServerSpec
from heatlite.resources.software.config import config_text
from heatlite.resources.software.feed import Feed

#: Nova takes 65,535 characters of base64.
_MOST_BYTES = 65535 // 4 * 3

_FILE_WRITER = """\
#part-handler
import os


def list_types():
    return ["text/x-cfninitdata"]


def handle_part(data, content_type, filename, payload):
    if content_type not in list_types():
        return
    content = payload if isinstance(payload, bytes) else payload.encode("utf-8")
    for folder in ("/var/lib/heat-cfntools", "/var/lib/cloud/data"):
        if not os.path.isdir(folder):
            os.makedirs(folder, 0o700)
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
        with os.fdopen(os.open(os.path.join(folder, filename), flags, 0o600), "wb") as file:
            file.write(content)
"""

_BOOT_HOOK = """\
#!/bin/sh
# Templates written for CloudFormation call the tools under /opt/aws/bin.
if command -v cfn-create-aws-symlinks >/dev/null; then
    cfn-create-aws-symlinks || true
fi
"""

_RUNNER = """\
#!/bin/sh
folder=/var/lib/heat-cfntools
log=/var/log/heat-provision.log
touch $log && chmod 600 $log
if [ "$(head -c 2 $folder/cfn-userdata)" = '#!' ]; then
    chmod 700 $folder/cfn-userdata
    $folder/cfn-userdata >>$log 2>&1 || exit
fi
date >$folder/provision-finished
"""


def user_data(server: Resource) -> str | None:
    """Return the user data to send to Nova, or None. Raises `InvalidValue` if it is too large."""
    text = _packed(server)
    # Nova's own refusal quotes the data in base64, where no secret would be masked.
    if (size := len(text.encode())) > _MOST_BYTES:
        raise InvalidValue(f"the user data comes to {size} bytes, and Nova takes {_MOST_BYTES}")
    return text or None


def _packed(server: Resource) -> str:
    spec: ServerSpec = server.props
    host, metadata, text = server.host, server.host.metadata, spec.user_data or ""
    if spec.user_data_format == "RAW":
        return config_text(host, text)
    settings: dict[str, Any] = {"output": {"all": "| tee -a /var/log/cloud-init-output.log"}}
    if spec.admin_user:
        settings["user"] = spec.admin_user
    parts = [
        _part("cloud-config", json.dumps(settings), "cloud-config"),
        _part("cloud-boothook", _BOOT_HOOK, "boothook.sh"),
        _part("part-handler", _FILE_WRITER, "part-handler.py"),
    ]
    if spec.user_data_format == "SOFTWARE_CONFIG":
        text = config_text(host, text)
        # User data is small and never changes, so deployments come only by polling.
        metadata = {**Feed(server).document(), "deployments": []}
        if config := ignition.parse(text):
            if spec.admin_user:
                raise InvalidValue(
                    "admin_user needs cloud-init: name the user in the Ignition config"
                )
            return ignition.with_metadata(config, metadata)
        parts += _users_parts(text)
    else:
        parts.append(_part("x-cfninitdata", text, "cfn-userdata"))
        parts.append(_part("x-shellscript", _RUNNER, "run-userdata.sh"))
        if url := host.api.query_url():
            # heat-cfntools finds the service in these two.
            parts.append(_part("x-cfninitdata", _metadata_server(url), "cfn-metadata-server"))
            parts.append(_part("x-cfninitdata", _boto_settings(url), "cfn-boto-cfg"))
    if metadata:
        parts.append(_part("x-cfninitdata", json.dumps(metadata), "cfn-init-data"))
    return _multipart(parts)


def _multipart(parts: list[str]) -> str:
    """Join MIME parts. The `email` package would take longer than the server's whole request."""
    boundary = f"=={uuid.uuid4().hex}=="
    header = f'Content-Type: multipart/mixed; boundary="{boundary}"\nMIME-Version: 1.0\n'
    return f"\n--{boundary}\n".join([header, *parts]) + f"\n--{boundary}--\n"


def _metadata_server(url: str) -> str:
    """Return the service's address, ending in its port. Otherwise heat-cfntools uses port 8000."""
    place = urlsplit(url)
    port = "" if place.port else ":443" if place.scheme == "https" else ":80"
    return f"{place.scheme}://{place.netloc}{port}"


def _boto_settings(url: str) -> str:
    place = urlsplit(url)
    return (
        f"[Boto]\nis_secure = {int(place.scheme == 'https')}\nhttps_validate_certificates = 1\n"
        f"cfn_region_name = heat\ncfn_region_endpoint = {place.hostname}\n"
    )


def _users_parts(text: str) -> list[str]:
    message = email.message_from_string(text)
    if "content-type" in message:
        leaves = (part for part in message.walk() if part.get_content_maintype() != "multipart")
        return [part.as_string() for part in leaves]
    # cloud-init tells what plain text is from its first line.
    return [_part("plain", text)] if text else []


def _part(subtype: str, text: str, filename: str | None = None) -> str:
    charset, encoding = "us-ascii", "7bit"
    if not text.isascii() or "\r" in text:
        # Base64 is larger, but keeps every line ending.
        charset, encoding = "utf-8", "base64"
        text = base64.encodebytes(text.encode(errors="surrogateescape")).decode()
    disposition = f'Content-Disposition: attachment; filename="{filename}"\n' if filename else ""
    return (
        f'Content-Type: text/{subtype}; charset="{charset}"\nMIME-Version: 1.0\n'
        f"Content-Transfer-Encoding: {encoding}\n{disposition}\n{text}"
    )
