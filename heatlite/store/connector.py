"""Opens connections to the MariaDB that a URL names. No error message holds the URL's password."""

import functools
from typing import Any
from urllib.parse import parse_qsl, unquote, unquote_to_bytes, urlsplit

from pymysql.connections import Connection
from pymysql.constants import CLIENT

from heatlite.errors import Refused
from heatlite.scheduler import blocking, green

# OpenStack's services write their database URLs with "mysql+pymysql".
_SCHEMES = ("mysql", "mysql+pymysql", "mariadb")
_OPTIONS = ("unix_socket", "ssl_ca", "ssl_cert", "ssl_key", "charset")
_CONNECT_SECONDS, _REPLY_SECONDS = 5, 60


class Connector:
    """Parses and checks a database URL, and opens connections to it."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            port, database = parts.port or 3306, unquote(parts.path[1:])
            # An '@' out of place means that what was taken for the host is part of a password.
            is_valid = "@" not in parts.path + parts.query and not parts.fragment
            if not (parts.scheme in _SCHEMES and parts.hostname and database and is_valid):
                raise ValueError
            parts.hostname.encode("idna")
        except ValueError:
            raise Refused(
                "the database URL must read mysql://USER:PASSWORD@HOST[:PORT]/DATABASE, "
                "with any special character of the password percent-encoded"
            ) from None
        options: dict[str, Any] = dict(parse_qsl(parts.query))
        if options.keys() - _OPTIONS or options.get("charset", "utf8mb4") != "utf8mb4":
            raise Refused(
                f"the database URL takes only the options {', '.join(_OPTIONS)} (utf8mb4)"
            )
        if options.keys() & {"ssl_cert", "ssl_key"} and "ssl_ca" not in options:
            raise Refused("the database URL needs ssl_ca beside ssl_cert and ssl_key")
        if "ssl_ca" in options:
            options |= {"ssl_verify_cert": True, "ssl_verify_identity": True}
        self.name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/{database}"
        self._arguments = options | {
            "host": parts.hostname,
            "port": port,
            "user": unquote(parts.username or "") or None,
            "password": unquote_to_bytes(parts.password or ""),
            "database": database,
            "charset": "utf8mb4",
            "client_flag": CLIENT.FOUND_ROWS,
            "connect_timeout": _CONNECT_SECONDS,
            "read_timeout": _REPLY_SECONDS,
            "write_timeout": _REPLY_SECONDS,
        }

    def connection(self, cooperative: bool, patient: bool = False) -> Any:
        """Open a connection. Unless it is cooperative, the whole process waits while it does.
        One that is `patient` waits for a reply however long it takes."""
        kind = _Lingering if cooperative else blocking.module("pymysql.connections").Connection
        arguments = self._arguments | ({"read_timeout": None} if patient else {})
        return _sharing_tls_context(kind)(**arguments)


@functools.cache
def _sharing_tls_context(kind: Any) -> Any:
    """Return a subclass whose connections without `ssl_ca` share one TLS context.

    PyMySQL would load the system's certificates for each, which takes longer than connecting.
    """

    class Sharing(kind):  # type: ignore[misc]
        _context = None

        def _create_ssl_ctx(self, options: Any) -> Any:
            if options:
                return super()._create_ssl_ctx(options)
            Sharing._context = Sharing._context or super()._create_ssl_ctx(options)
            return Sharing._context

    return Sharing


class _Lingering(Connection):
    """A connection on a green socket. Only a reply that is slow lets other green threads run."""

    def _execute_command(self, command: int, sql: Any) -> None:
        super()._execute_command(command, sql)  # type: ignore[misc]
        green.linger(self._sock.fileno())  # type: ignore[attr-defined]
