"""Reads the configuration. Each field of a settings dataclass becomes an oslo.config option."""

import dataclasses
import math
import os
import pkgutil
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oslo_config import cfg

from heatlite.errors import Refused, without_passwords
from heatlite.option import option

if TYPE_CHECKING:
    from heatlite.store.settings import StoreSettings


@dataclass(frozen=True)
class General:
    """The options of the group `[DEFAULT]`."""

    state_dir: str = option(
        "", "Where stacks are stored. If empty, heatlite under XDG_STATE_HOME (~/.local/state)."
    )
    environment_dir: str = option(
        "/etc/heatlite/environment.d", "Holds the environment files that apply to every stack."
    )
    remote: bool = option(
        False, "Whether commands use the stacks of the cloud's heatlite service, as with --remote."
    )


# The settings class of each group, named as text so that a command imports only those that it uses.
_GROUPS = {
    "DEFAULT": "heatlite.cli.config:General",
    "api": "heatlite.api.settings:ApiSettings",
    "appliances": "heatlite.plugin.settings:ApplianceSettings",
    "cloud": "heatlite.cloud.settings:CloudSettings",
    "engine": "heatlite.engine:EngineSettings",
    "fetch": "heatlite.api.inputs.fetching:FetchSettings",
    "limits": "heatlite.template.limits:Limits",
    "simulator": "heatlite.simulator.settings:Options",
    "stack_domain": "heatlite.api.guests.settings:StackDomainSettings",
    "store": "heatlite.store.settings:StoreSettings",
}
_LOCAL_FLAGS = ("simulate", "database-url", "key-file", "project")
_KINDS = {bool: cfg.BoolOpt, int: cfg.IntOpt, float: cfg.FloatOpt, str: cfg.StrOpt}


def list_options() -> list[tuple[str, list[cfg.Opt]]]:
    """Return every option by group, for oslo-config-generator."""
    return [(group, _options(pkgutil.resolve_name(name))) for group, name in _GROUPS.items()]


def _options(settings: Any) -> list[cfg.Opt]:
    options = []
    for field in dataclasses.fields(settings):
        bounds = {} if field.metadata.get("min") is None else {"min": field.metadata["min"]}
        kind = _KINDS[field.type if field.type in _KINDS else type(field.default)]
        options.append(
            kind(
                field.name,
                default=field.default,
                help=field.metadata["help"],
                secret=field.metadata.get("secret", False),
                **bounds,
            )
        )
    return options


class Config:
    """A command's configuration.

    It comes from `--config-file` or oslo.config's usual places, and from `OS_GROUP__OPTION`
    variables.
    """

    def __init__(self, arguments: Namespace) -> None:
        self._arguments = arguments
        self.options = cfg.ConfigOpts()
        files = [f"--config-file={file}" for file in arguments.config_file]
        try:
            self.options(files, project="heatlite", prog="heatlite")
        except cfg.ConfigFileParseError as error:
            raise Refused(without_passwords(" ".join(str(error).split()))) from None
        except (cfg.Error, OSError, ValueError) as error:
            raise Refused(f"cannot read the configuration: {error}") from None

    def settings(self, group: str) -> Any:
        """Return the settings dataclass of an option group, filled in with the configured values."""
        kind = pkgutil.resolve_name(_GROUPS[group])
        options = _options(kind)
        self.options.register_opts(options, None if group == "DEFAULT" else group)
        return kind(**{one.dest: self._value(group, one) for one in options})

    def state_dir(self) -> Path:
        """Return the folder in which stacks are stored."""
        if chosen := self._arguments.state_dir or self.settings("DEFAULT").state_dir:
            return Path(os.path.expanduser(chosen))
        base = os.environ.get("XDG_STATE_HOME", "")
        return Path(base if os.path.isabs(base) else Path.home() / ".local/state", "heatlite")

    def is_remote(self) -> bool:
        """Whether the command is for the service's stacks. A flag that only makes sense for a store
        of one's own overrides the option `remote`, and is refused beside `--remote`."""
        given = vars(self._arguments)
        local = [flag for flag in _LOCAL_FLAGS if given.get(flag.replace("-", "_"))]
        if given.get("remote") and local:
            raise Refused(f"--{local[0]} does not go with --remote")
        chosen = given.get("remote", False)
        return bool(not local and (self.settings("DEFAULT").remote if chosen is None else chosen))

    def store(self) -> "StoreSettings":
        """Return the store's settings, with `--database-url` and `--key-file` applied."""
        flags = {name: getattr(self._arguments, name) for name in ("database_url", "key_file")}
        settings: StoreSettings = self.settings("store")
        return dataclasses.replace(settings, **{k: v for k, v in flags.items() if v is not None})

    def _value(self, group: str, wanted: cfg.Opt) -> Any:
        name = wanted.dest
        try:
            value = (self.options if group == "DEFAULT" else self.options[group])[name]
        except (cfg.Error, ValueError, RecursionError) as error:
            # The error would quote what follows the '$'.
            cause = "write each '$' as '$$'" if wanted.secret else error
            raise Refused(f"bad value for the option [{group}] {name}: {cause}") from None
        if value is None or (isinstance(value, float) and not math.isfinite(value)):
            raise Refused(f"bad value for the option [{group}] {name}: it is empty or not finite")
        return value
