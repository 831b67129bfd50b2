"""One module for each command or family of commands, holding both its flags and its handler.

A module's `add_to(commands)` declares the flags, and names the handler, which takes the parsed
arguments and returns the exit status. To add a command, write its module and list it in `NAMES`.

`--help` imports every module here, and a command's module is imported before eventlet patches the
standard library. So the engine, the store, the clients and whatever else is slow to load are
imported inside the handlers, not at the top of a module.
"""

import importlib
import keyword
from types import ModuleType

#: In the order of `--help`. `resume` is declared with `suspend`, and `unprotect` with `protect`.
NAMES = (
    *("validate", "types", "graph", "timeline", "schema", "completion"),
    *("plan", "apply", "delete"),
    *("list", "show", "output", "resources", "events", "drift", "history", "template"),
    *("cancel", "signal", "suspend", "check", "restart", "mark-unhealthy", "protect", "hook"),
    *("abandon", "adopt", "import", "discover", "snapshot"),
    *("serve", "simulator", "db"),
)


def load(name: str) -> ModuleType:
    """Import the module that declares the command `name`."""
    module = f"{name}_" if keyword.iskeyword(name) else name.replace("-", "_")
    return importlib.import_module(f"{__name__}.{module}")
