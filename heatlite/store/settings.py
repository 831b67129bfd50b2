"""The `[store]` options: the database, its key file, and the leases of engines that share it."""

import os
from dataclasses import dataclass
from pathlib import Path

from heatlite.option import option


@dataclass(frozen=True)
class StoreSettings:
    """Where stacks are stored, and how several engines share the store."""

    database_url: str = option(
        "",
        "A MariaDB to share, as mysql://USER:PASSWORD@HOST[:PORT]/DATABASE. "
        "If empty, stacks are kept in the state folder.",
        secret=True,
    )
    key_file: str = option(
        "", "Encrypts what is stored. If empty, the file `key` in the state folder."
    )
    etcd_url: str = option(
        "",
        "An etcd, as http://HOST:PORT or https://HOST:PORT, through which the engines on a "
        "MariaDB know that each other is alive. If empty, they keep their leases in MariaDB.",
    )
    lease: int = option(
        10, "Seconds of silence after which an engine's stacks may be taken over.", minimum=2
    )
    patience: float = option(
        60.0, "Seconds for which work waits when MariaDB or etcd has gone away.", minimum=0
    )
    max_transactions: int = option(
        8,
        "Reads that one engine has under way in MariaDB, and as many writes. Allow each engine "
        "twice this number of connections, and two more for its lease.",
        minimum=1,
    )

    def key_path(self, state_folder: Path) -> Path:
        return Path(os.path.expanduser(self.key_file)) if self.key_file else state_folder / "key"
