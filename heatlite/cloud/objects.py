"""Access to Swift: containers, the objects in them, and temporary URLs."""

import collections
import contextlib
import hmac
import itertools
import re
import secrets
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit

from heatlite.cloud.collection import Collection
from heatlite.cloud.errors import CloudError, NotFound
from heatlite.cloud.marker import LABEL, Marker
from heatlite.cloud.releases import OLDEST
from heatlite.cloud.watcher import Reading
from heatlite.scheduler import PollingTaskGroup, Task, TaskRunner, green, sleep

if TYPE_CHECKING:
    from heatlite.cloud.cloud import Cloud

Headers = Mapping[str, str]
_SERVICE = "object-store"
_KEY = "x-{}-meta-temp-url-key"
#: The second of the account's two keys, since other tools set the first without looking.
_NEW_ACCOUNT_KEY = "x-account-meta-temp-url-key-2"
_OTHER_WRITERS_FINISH_WITHIN = 2.0
#: Each marker is a header of its own, so that none ever overwrites another.
_MARKER = f"x-container-meta-{LABEL}-"
_NEWEST = {"X-Newest": "true"}
_END_OF_TIME = 2**31 - 1
_DELETES_AT_ONCE = 8


class _Signing(NamedTuple):
    """A way to sign a temporary URL. `root` is the part of the signed path before the container."""

    by_account: bool
    digest: str
    root: str
    is_prefix: bool

    def query(self, key: str, method: str, path: str, expires: int) -> str:
        signed = f"{method}\n{expires}\n{'prefix:' * self.is_prefix}{self.root}{path}"
        signature = hmac.new(key.encode(), signed.encode(), self.digest).hexdigest()
        scope = f"&temp_url_prefix={quote(path.partition('/')[2], safe='')}" * self.is_prefix
        return f"temp_url_sig={signature}&temp_url_expires={expires}{scope}"


class Containers(Collection):
    """Swift's containers. A container's name is its id.

    A marker is the label by which heatlite finds what it created, and names one attempt at a create.
    A container's record has the `headers`, in lower case and without markers, the attempts in its
    `markers`, and one whole `marker`. Setting a header to an empty value removes it.
    """

    noun = "container"

    def __init__(self, cloud: "Cloud") -> None:
        super().__init__(cloud)
        self._keying: dict[str | None, Any] = collections.defaultdict(green.semaphore)

    def url(self, container: str | None = None, name: str | None = None) -> str:
        """Return the URL of the account, a container or an object."""
        url = self.cloud.rest(_SERVICE).base_url
        if container is None:
            return url
        if container in ("", ".", "..") or "/" in container:
            raise CloudError(f"{container!r} cannot be the name of a container")
        if name == "":
            raise CloudError(f"an object in container {container!r} needs a name")
        path = quote(container if name is None else f"{container}/{name}")
        # Escape "." and "..": an HTTP client would resolve "a/../b", and so reach another object.
        return f"{url}/" + re.sub(r"(?<=/)\.(?=\.?(/|$))", "%2E", path)

    def create(self, container: str, marker: Marker) -> str:
        """Create a container with the marker. A name that is taken is refused, though Swift would
        accept it."""
        found = self.get(container)
        if found is None:
            stamp = {_MARKER + marker.attempt: marker.text}
            if self._send("PUT", self.url(container), stamp, repeatable=False).status_code == 201:
                return container
            self.unmark(container, marker.attempt)
        elif marker.attempt in found["markers"]:
            return container
        raise CloudError(f"there is already a container named {container!r}")

    def marked(self, container: str, marker: Marker) -> str | None:
        """Return the container's name if it has that marker, and otherwise None."""
        found = self.get(container)
        return container if found and marker.attempt in found["markers"] else None

    def mark(self, container: str, marker: Marker) -> None:
        self.update(container, {_MARKER + marker.attempt: marker.text})

    def move_markers(
        self, container: str, stack: str, path: str, attempts: Iterable[str] | None = None
    ) -> None:
        """Make a container's markers, or those of `attempts`, name that stack and path. It adds
        none, and does nothing if the container is gone."""
        found = self.get(container)
        present = set(found["markers"] if found else ())
        chosen = present if attempts is None else present.intersection(attempts)
        self.update(container, {_MARKER + one: Marker(stack, path, one).text for one in chosen})

    def unmark(self, container: str, *attempts: str) -> None:
        self.update(container, {_MARKER + attempt: "" for attempt in attempts})

    def update(self, container: str | None, headers: Headers) -> None:
        """Set headers of a container, or with None of the account."""
        if headers:
            self._send("POST", self.url(container), headers, repeatable=True)

    def account(self) -> dict[str, str]:
        """The account's headers."""
        return _decoded(self._send("HEAD", self.url(), _NEWEST).headers)

    def keep_versions(self, container: str) -> None:
        """From now on an object that is overwritten stays in the container, under another name.
        This does nothing in a cloud that keeps no versions, such as Ceph RGW by default."""
        try:
            self.update(container, {"X-Versions-Location": quote(container)})
        except CloudError as error:
            if error.status != 412:
                raise

    def keeps_versions(self, container: str | None) -> bool:
        """Whether `keep_versions` has worked for that container; with None, whether it is likely to."""
        if container is not None:
            return bool(self.fetch(container)["headers"].get("x-versions-location"))
        try:
            # Only Ceph RGW sends this, in `dump_account_metadata` of src/rgw/rgw_rest_swift.cc.
            return "x-account-bytes-used-actual" not in self.account()
        except NotFound:
            return True

    def delete(self, container: str) -> None:
        """Delete a container, if it still exists. Raises `Conflict` if it holds objects."""
        with contextlib.suppress(NotFound):
            self._send("DELETE", self.url(container))

    def purge(self, container: str) -> Task:
        """A task that deletes every object. Raises `NotFound`."""
        # Stop keeping versions, or each delete would bring back an older one or archive a newer one.
        self.update(container, {"X-Remove-Versions-Location": "all"})
        names = [one["name"] for one in self.listing(container)]

        def work() -> None:
            while names:
                self.remove(container, names.pop())

        yield from PollingTaskGroup([work] * min(len(names), _DELETES_AT_ONCE))()

    def listing(self, container: str | None, prefix: str = "") -> list[dict[str, Any]]:
        """Each object's `name`, `bytes`, `hash` and `last_modified`, by name; with None, each
        container's `name`. Raises `NotFound`."""
        found: list[dict[str, Any]] = []
        while True:
            after = found[-1]["name"] if found else ""
            query = {"format": "json", "prefix": prefix, "marker": after}
            reply = self._send("GET", self.url(container), _NEWEST, params=query)
            page = reply.json() if reply.content else []
            found += page
            if not page or str(len(page)) == reply.headers.get("X-Container-Object-Count"):
                return found

    def write(
        self, container: str, name: str, content: bytes, headers: Headers | None = None
    ) -> None:
        self._send("PUT", self.url(container, name), headers, data=content)

    def read(self, container: str, name: str) -> tuple[bytes, dict[str, str]]:
        """An object's content and headers. Raises `NotFound`."""
        reply = self._send("GET", self.url(container, name), _NEWEST)
        return reply.content, _decoded(reply.headers)

    def size(self, container: str, name: str) -> int:
        """The bytes that `read` would give. Raises `NotFound`."""
        reply = self._send("HEAD", self.url(container, name), _NEWEST)
        if "Content-Length" not in reply.headers:
            raise CloudError(f"the size of {name!r} is not known")
        return int(reply.headers["Content-Length"])

    def remove(self, container: str, name: str) -> None:
        """Delete an object, if it still exists. Where versions are kept, the previous one comes
        back."""
        with contextlib.suppress(NotFound):
            self._send("DELETE", self.url(container, name))

    def temporary_url(
        self,
        container: str,
        name: str,
        method: str,
        expires: int = _END_OF_TIME,
        prefix: bool = False,
    ) -> str:
        """Return a URL that lets anyone use `method` on one object until the Unix time `expires`.

        With `prefix`, its query also opens every object whose name begins with `name`.
        """
        url = self.url(container, name)
        with self._keying[container]:
            own_key = self._key(container) or self._new_key(container)
        signing = self.cloud.remembered(
            ("signing", prefix), lambda: self._find_signing(container, name, prefix)
        )
        key = (self._key(None) or "") if signing.by_account else own_key
        return f"{url}?{signing.query(key, method, f'{container}/{name}', expires)}"

    def _find_signing(self, container: str, name: str, prefix: bool) -> _Signing:
        """Try each way to sign, the safest first, until the cloud accepts one.

        The container's key opens nothing else, but Ceph RGW knows only the account's.
        """
        # A proxy may put more in front of the version. Swift does not sign that, but RGW may.
        whole = unquote(urlsplit(self.url()).path) + "/"
        roots = dict.fromkeys(["".join(whole.rpartition("/v1/")[1:]), whole])

        def accepted(key: str, by_account: bool) -> _Signing | None:
            for digest, root in itertools.product(("sha256", "sha1"), roots):
                signing = _Signing(by_account, digest, root, prefix)
                query = signing.query(key, "HEAD", f"{container}/{name}", _END_OF_TIME)
                if self._opens(f"{self.url(container, name)}?{query}"):
                    return signing
            return None

        if found := accepted(self._key(container) or "", False):
            return found
        with self._keying[None]:
            earlier = self._key(None)
            if found := accepted(earlier or self._new_key(None), True):
                return found
            if not earlier:
                self.update(None, {_NEW_ACCOUNT_KEY: ""})
        raise CloudError(
            f"this cloud's object store accepts no temporary URL{' for a prefix' * prefix}: that "
            f"takes Swift {OLDEST[_SERVICE].release} or later with its tempurl middleware, "
            "or Ceph RGW with rgw_swift_account_in_url"
        )

    def _opens(self, url: str) -> bool:
        """Whether the cloud accepts a temporary URL. A 404 shows that the signature was good."""
        try:
            self._send("HEAD", url, authenticated=False)
        except CloudError as error:
            if error.status not in (401, 403, 404):
                raise
            return error.status == 404
        return True

    def _key(self, container: str | None) -> str | None:
        """The key for temporary URLs of a container, or with None of the account, if it has one."""
        headers = self.fetch(container)["headers"] if container else self.account()
        header = _KEY.format("container" if container else "account")
        return headers.get(header) or headers.get(f"{header}-2")

    def _new_key(self, container: str | None) -> str:
        """Set a key for temporary URLs. There must be none yet: replacing one voids the URLs it
        signed."""
        header = _KEY.format("container") if container else _NEW_ACCOUNT_KEY
        self.update(container, {header: secrets.token_hex(32)})
        if container is None:
            # Another process may be setting one too. The last to write wins, and both read that.
            TaskRunner(sleep, _OTHER_WRITERS_FINISH_WITHIN)()
        if key := self._key(container):
            return key
        raise CloudError("this cloud's object store keeps no key for temporary URLs")

    def fetch(self, object_id: str) -> Reading:
        try:
            headers = _decoded(self._send("HEAD", self.url(object_id), _NEWEST).headers)
        except NotFound:
            raise NotFound(f"there is no container {object_id!r}", 404) from None
        is_marker = re.compile(_MARKER + "([0-9a-f]{32})").fullmatch
        return {
            "id": object_id,
            "name": object_id,
            "headers": {name: value for name, value in headers.items() if not is_marker(name)},
            "markers": [match[1] for match in map(is_marker, headers) if match],
            "marker": Marker.from_tags(
                " ".join(headers[x] for x in headers if is_marker(x)).split()
            ),
        }

    def named(self, name: str) -> Iterable[Reading]:
        return filter(None, [self.get(name)])

    def _send(self, method: str, url: str, headers: Headers | None = None, **options: Any) -> Any:
        # Swift speaks UTF-8 in headers, and HTTP clients Latin-1. Servers drop names with a "_".
        sent = {
            name.replace("_", "-"): value.encode().decode("latin-1")
            for name, value in (headers or {}).items()
        }
        service = {"service_type": _SERVICE}
        return self.cloud.session.request(
            url, method, headers=sent, endpoint_filter=service, **options
        )


def _decoded(headers: Headers) -> dict[str, str]:
    return {
        name.lower(): value.encode("latin-1").decode(errors="replace")
        for name, value in headers.items()
    }
