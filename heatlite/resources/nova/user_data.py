"""What cloud-init is given.

In the format HEAT_CFNTOOLS the user's text and the resource's metadata become files where
heat-cfntools looks for them, and the text is then run if it is a script.
"""

import json
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from typing import Any

from heatlite.plugin import Host
from heatlite.resources.heat.software_config import config_text
from heatlite.resources.nova.spec import ServerSpec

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

_RUNNER = """\
#!/bin/sh
folder=/var/lib/heat-cfntools
log=/var/log/heat-provision.log
touch $log && chmod 600 $log
if command -v cfn-create-aws-symlinks >/dev/null; then
    cfn-create-aws-symlinks >>$log 2>&1
fi
if [ "$(head -c 2 $folder/cfn-userdata)" = '#!' ]; then
    chmod 700 $folder/cfn-userdata
    $folder/cfn-userdata >>$log 2>&1 || exit
fi
date >$folder/provision-finished
"""


def user_data(spec: ServerSpec, host: Host) -> str | None:
    if spec.user_data_format == "RAW":
        return config_text(host, spec.user_data or "") or None
    settings: dict[str, Any] = {"output": {"all": "| tee -a /var/log/cloud-init-output.log"}}
    if spec.admin_user:
        settings["user"] = spec.admin_user
    parts = [
        _part("cloud-config", "cloud-config", json.dumps(settings)),
        _part("part-handler", "part-handler.py", _FILE_WRITER),
        _part("x-cfninitdata", "cfn-userdata", spec.user_data or ""),
        _part("x-shellscript", "run-userdata.sh", _RUNNER),
    ]
    if host.metadata:
        parts.append(_part("x-cfninitdata", "cfn-init-data", json.dumps(host.metadata)))
    return MIMEMultipart(_subparts=parts).as_string()


def _part(subtype: str, filename: str, text: str) -> MIMEText:
    # UTF-8 travels as base64, which is larger, but keeps every line ending.
    part = MIMEText(text, subtype, "us-ascii" if text.isascii() and "\r" not in text else "utf-8")
    part.add_header("Content-Disposition", "attachment", filename=filename)
    return part
