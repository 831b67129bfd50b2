"""A guest's first boot, with cloud-init's own parser and part handlers, under a folder.

Run as `first_boot.py ROOT` with cloud-init on PYTHONPATH and the user data on standard input. It
loads no data source, no module and none of this machine's settings.
"""

import logging
import sys
from pathlib import Path
from types import SimpleNamespace

from cloudinit import handlers, helpers, subp, user_data
from cloudinit.handlers.boot_hook import BootHookPartHandler
from cloudinit.handlers.cloud_config import CloudConfigPartHandler
from cloudinit.handlers.shell_script import ShellScriptPartHandler
from cloudinit.settings import PER_INSTANCE


def boot(root, blob):
    instance = SimpleNamespace(get_instance_id=lambda: "guest")
    folders = {"cloud_dir": f"{root}/var/lib/cloud", "run_dir": f"{root}/run"}
    paths = helpers.Paths(folders, instance)
    message = user_data.UserDataProcessor(paths).process(blob)
    known = helpers.ContentHandlers()
    for kind in (CloudConfigPartHandler, ShellScriptPartHandler, BootHookPartHandler):
        known.register(handler := kind(paths=paths, datasource=instance))
        handlers.call_begin(handler, None, PER_INSTANCE)
    sys.path.insert(0, paths.get_ipath("handlers"))
    walk = {
        "handlers": known,
        "handlerdir": sys.path[0],
        "handlercount": 0,
        "frequency": PER_INSTANCE,
        "data": None,
        "excluded": [],
    }

    def handle_under_root(data, filename, payload, headers):
        handlers.walker_callback(data, filename, payload.replace("/var/", f"{root}/var/"), headers)

    handlers.walk(message, handle_under_root, walk)
    for handler in {handler for _, handler in known.items()}:
        handlers.call_end(handler, None, PER_INSTANCE)
    subp.runparts(paths.get_ipath_cur("scripts"))


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING, force=True)
    cloud = Path(sys.argv[1], "var/lib/cloud")
    (cloud / "instances/guest/handlers").mkdir(parents=True)
    (cloud / "instance").symlink_to("instances/guest")
    Path(sys.argv[1], "var/log").mkdir()
    boot(sys.argv[1], sys.stdin.buffer.read())
