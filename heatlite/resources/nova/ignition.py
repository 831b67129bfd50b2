"""User data for guests that boot with Ignition, such as Fedora CoreOS, which cannot read MIME."""

import contextlib
import json
from typing import Any
from urllib.parse import quote

from heatlite.plugin import InvalidValue

#: Where heat-cfntools and os-collect-config look for the server's metadata.
_METADATA_FILES = ("/var/lib/heat-cfntools/cfn-init-data", "/var/lib/cloud/data/cfn-init-data")


def parse(text: str) -> dict[str, Any] | None:
    """Return the Ignition config in `text`, or None if it is anything else."""
    with contextlib.suppress(ValueError, RecursionError):
        config = json.loads(text)
        header = config.get("ignition") if isinstance(config, dict) else None
        if isinstance(header, dict) and header.get("version"):
            return dict(config)
    return None


def with_metadata(config: dict[str, Any], metadata: dict[str, Any]) -> str:
    """Return the text of the config, with the files added that hold the server's metadata."""
    storage = config.get("storage") or {}
    files = (storage.get("files") or []) if isinstance(storage, dict) else None
    if not isinstance(files, list) or not all(isinstance(file, dict) for file in files):
        raise InvalidValue("in an Ignition config, storage.files must be a list of maps")
    # Only root may read them, since they hold the agent's password.
    entry = {"mode": 0o600, "contents": {"source": "data:," + quote(_compact(metadata))}}
    if str(config["ignition"]["version"]).startswith("2."):
        # Version 2 requires this key, and version 3 has dropped it.
        entry["filesystem"] = "root"
    # Ignition refuses a config that names a path twice.
    files = [file for file in files if file.get("path") not in _METADATA_FILES]
    files += [{"path": path, **entry} for path in _METADATA_FILES]
    return _compact(config | {"storage": storage | {"files": files}})


def _compact(value: Any) -> str:
    """Return the shortest JSON, since Nova takes little. Only what UTF-8 cannot hold is escaped."""
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()
