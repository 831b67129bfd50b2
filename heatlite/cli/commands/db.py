"""`heatlite db`: upgrade, purge, back up and restore the store, and manage its encryption key."""

from __future__ import annotations

import contextlib
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from heatlite.cli import flags
from heatlite.cli.display import terminal
from heatlite.cli.display.terminal import counted
from heatlite.errors import HeatliteError, Refused

if TYPE_CHECKING:
    from heatlite.cli.config import Config

_DAY = 24 * 3600
#: The name of the lock that a key rotation holds. The leading space keeps it apart from any stack's.
_ROTATION_LOCK = " rotation"


def add_to(commands: Any) -> None:
    db = flags.family(commands, "db", "Look after the store.")
    flags.command(db, "upgrade", upgrade, "Create the store, or bring it up to date.")
    add = flags.command(db, "purge", purge, "Forget stacks that were deleted long ago.")
    text = "since their deletion"
    add("--older-than", metavar="DAYS", type=flags.amount_of("days"), required=True, help=text)
    add = flags.command(db, "backup", backup, "Copy the store, without its key.")
    add("file", metavar="FILE", help="a new file")
    add = flags.command(db, "restore", restore, "Fill an empty store from a backup.")
    add("file", metavar="FILE", help="the backup")
    add = flags.command(db, "rotate-key", rotate_key, "Encrypt the store under a new key.")
    add("--prepare", action="store_true", help="only add the key to the file, to hand it out first")
    flags.command(
        db, "accept-key", accept_key, "Accept a new key after the old one was lost.", flags.yes
    )


def upgrade(arguments: Namespace) -> int:
    """Create the store, or migrate it to this version's schema."""
    from heatlite.cli.config import Config
    from heatlite.cli.runtime.stored import open_store

    with open_store(Config(arguments), upgrade=True) as store:
        return _done(arguments, f"The store {store.place} is up to date.", store=store.place)


def purge(arguments: Namespace) -> int:
    """Remove the records of stacks that were deleted more than `--older-than` days ago."""
    from heatlite.cli.config import Config
    from heatlite.cli.runtime.stored import open_store
    from heatlite.scheduler import wall_time

    with open_store(Config(arguments)) as store:
        purged = store.upkeep.purge(wall_time() - arguments.older_than * _DAY)
    return _done(arguments, f"Purged {counted(purged, 'deleted stack')}.", purged=purged)


def backup(arguments: Namespace) -> int:
    """Copy the store to a new file. The key is not included."""
    from heatlite.cli.config import Config
    from heatlite.cli.runtime.stored import open_store

    config = Config(arguments)
    key_file = _existing_key_file(config)
    with open_store(config) as store:
        stacks = store.upkeep.back_up(Path(arguments.file))
    text = f"Saved {counted(stacks, 'stack')} in {arguments.file}. Restoring needs {key_file} too."
    return _done(arguments, text, stacks=stacks)


def restore(arguments: Namespace) -> int:
    """Fill an empty store from a backup."""
    from heatlite.cli.config import Config
    from heatlite.cli.runtime.stored import open_store

    config = Config(arguments)
    _existing_key_file(config)
    # An empty store takes the backup's key, whatever key it has been opened with before.
    with open_store(config, any_key=True) as store:
        stacks = store.upkeep.restore(Path(arguments.file))
    return _done(arguments, f"Restored {counted(stacks, 'stack')}.", stacks=stacks)


def rotate_key(arguments: Namespace) -> int:
    """Encrypt the store under a new key, or with `--prepare` only add that key to the key file."""
    from heatlite.cli.config import Config
    from heatlite.cli.runtime.stored import open_store

    config = Config(arguments)
    key_file = _existing_key_file(config)
    with open_store(config) as store, contextlib.ExitStack() as held:
        lock = store.lock(_ROTATION_LOCK)
        if not lock.try_acquire():
            raise HeatliteError("another rotation is running")
        held.callback(lock.release)
        if arguments.prepare:
            store.keyring.prepare()
            text = f"{key_file} holds the next key: copy it to every machine, and then rotate."
            return _done(arguments, text, key_file=key_file)
        rotation = store.keyring.rotate()
    text = (
        f"Encrypted {counted(rotation.resealed, 'record')} under the new key in {key_file}. "
        f"Earlier backups need {rotation.retired}."
    )
    if rotation.unreadable:
        text += f" Left {counted(rotation.unreadable, 'record')} that no key here opens."
    return _done(arguments, text, **vars(rotation))


def accept_key(arguments: Namespace) -> int:
    """Have the store accept the present key file after its own key was lost."""
    from heatlite.cli.config import Config
    from heatlite.cli.runtime.stored import open_store

    question = "What the lost key has encrypted stays unreadable, and its holders are shut out."
    if not (arguments.yes or (terminal.can_ask() and terminal.agrees(f"{question} Go on?"))):
        raise Refused(f"nothing was changed. {question} Give --yes to agree")
    with open_store(Config(arguments), any_key=True) as store:
        changed = store.keyring.accept()
    text = "The store now takes this key." if changed else "This is the store's key already."
    return _done(arguments, text, changed=changed)


def _existing_key_file(config: Config) -> Path:
    """Return the key file's path, and refuse if there is none.

    Opening the store would create a new key, which could decrypt nothing.
    """
    key_file = config.store().key_path(config.state_dir())
    if not key_file.exists():
        raise Refused(f"there is no key file {key_file}")
    return key_file


def _done(arguments: Namespace, text: str, **facts: Any) -> int:
    """Print the result, as `text` or as JSON, and return success."""
    if arguments.format == "json":
        terminal.show_json(facts)
    else:
        terminal.show(text)
    return terminal.DONE
