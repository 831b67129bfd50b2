"""A generic JSON client for an OpenStack service, with endpoints, paging and microversions."""

import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlsplit

from heatlite.cloud.credentials import SERVICE_NAMES, Credentials
from heatlite.cloud.errors import CloudError, NotRouted

if TYPE_CHECKING:
    from heatlite.cloud.session import Session

Microversion = tuple[int, int]
#: The version that is put before Nova's and Cinder's paths. Other services' paths include their own.
_VERSIONS = {"compute": "/v2.1", "block-storage": "/v3"}
#: How often a list is started, if its pages keep failing because items are being deleted.
_MOST_LISTINGS = 4
#: By service, the headers that it wants with every request.
_HEADERS = {"message": {"Client-ID": str(uuid.uuid4())}}


class Rest:
    """A JSON client for one service.

    Paths are relative to the service's endpoint in the catalog. One that begins with a version,
    such as "/v2.0/ports", works whether or not the endpoint ends with it.
    """

    def __init__(self, session: "Session", credentials: Credentials, service: str) -> None:
        self._session = session
        self._credentials = credentials
        self._service = service
        self._name = SERVICE_NAMES.get(service, service)
        self._urls: tuple[str, str] | None = None

    @property
    def base_url(self) -> str:
        return self._root_and_base()[1]

    @property
    def adapter_arguments(self) -> dict[str, Any]:
        """Return the arguments for a keystoneauth adapter, or for a client that is built on one."""
        _, base = self._root_and_base()
        return {"session": self._session, "service_type": self._service, "endpoint_override": base}

    def endpoint(self) -> str | None:
        """The service's URL, or None if the cloud lacks the service."""
        where = self._credentials
        urls = self._session.access().service_catalog.get_urls(
            service_type=self._service, interface=where.interface, region_name=where.region
        )
        return where.endpoints.get(self._service) or next(iter(urls), None)

    def request(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        """The reply's JSON, if any, or with `as_bytes=True` its body. Other `options` are
        keystoneauth's: `params`, `microversion`..."""
        root, base = self._root_and_base()
        return self._call(method, (root if re.match(r"/v\d", path) else base) + path, body, options)

    def get(self, path: str, microversion: Microversion | None = None, /, **query: Any) -> Any:
        return self.request("GET", path, params=query, microversion=microversion)

    def list(
        self, path: str, key: str, microversion: Microversion | None = None, /, **query: Any
    ) -> Iterator[dict[str, Any]]:
        """The items under `key` of every page."""
        return iter(self.list_if_short(path, key, microversion, query) or ())

    def list_if_short(
        self,
        path: str,
        key: str,
        microversion: Microversion | None,
        query: Mapping[str, Any],
        most: int | None = None,
    ) -> Sequence[dict[str, Any]] | None:
        """The items under `key` of every page, or None as soon as there are more than `most`."""
        query = query if most is None else {**query, "limit": most + 1}
        items: list[dict[str, Any]] = []
        params: Any = query
        listings = 1
        while True:
            try:
                page = self.request("GET", path, params=params, microversion=microversion)
            except CloudError as error:
                # A page is known by the last item before it, which may have just been deleted.
                if not items or error.status not in (400, 404) or listings == _MOST_LISTINGS:
                    raise
                items, params, listings = [], query, listings + 1
                continue
            items += page[key]
            if most is not None and len(items) > most:
                return None
            link = _next_link(page, key)
            if not link or not page[key]:
                return items
            # Behind a proxy a link may name the wrong host, so only its query is taken.
            params = parse_qsl(urlsplit(link).query, keep_blank_values=True)

    def negotiate(self, highest_known: Microversion) -> Microversion | None:
        """The newest microversion that both sides speak; None if the service has none."""
        offered = [_pair(one["version"]) for one in self._announced() if one.get("version")]
        usable = [version for version in offered if version[0] == highest_known[0]]
        return min(highest_known, max(usable)) if usable else None

    def newest_version(self) -> Microversion | None:
        """The newest version or microversion that the service announces."""
        named = (one.get("version") or one.get("id") for one in self._announced(may_be_hidden=True))
        return max((_pair(name) for name in named if name), default=None)

    def _announced(self, may_be_hidden: bool = False) -> Sequence[dict[str, Any]]:
        """The entries of the service's list of versions."""
        root, _ = self._root_and_base()
        below = _VERSIONS.get(self._service)
        options = {"may_be_hidden": may_be_hidden or bool(below)}
        try:
            document = self._call("GET", f"{root}/", None, options)
        except CloudError as error:
            if not below or (error.transient and not isinstance(error, NotRouted)):
                raise
            # A proxy may pass on only what lies under the version.
            document = self._call("GET", f"{root}{below}/", None, {})
        listed = document.get("versions") or [document.get("version", {})]
        return list(listed["values"] if isinstance(listed, dict) else listed)

    def _root_and_base(self) -> tuple[str, str]:
        """Return the service's URL without its version and project, and the URL that paths are added to."""
        if self._urls is None:
            url, region = self.endpoint(), self._credentials.region
            if url is None:
                where = f" in region {region!r}" if region else ""
                raise CloudError(f"the cloud has no {self._service} service{where}")
            project_id = self._session.access().project_id
            parts = _parse_endpoint(url, project_id)
            if parts is None:
                raise CloudError(f"the endpoint of {self._name} is not a URL: {url!r}")
            base = parts[0].rstrip("/")
            if self._service in _VERSIONS:
                # Older versions of Cinder need the project in the path.
                needs_project = self._service == "block-storage" and not parts["version"]
                project = f"/{project_id}" if needs_project else parts["project"] or ""
                base = parts["root"] + _VERSIONS[self._service] + project
            self._urls = (parts["root"], base)
        return self._urls

    def _call(self, method: str, url: str, body: Any, options: dict[str, Any]) -> Any:
        usual = {"Accept": "application/json", **_HEADERS.get(self._service, {})}
        headers = usual | options.pop("headers", {})
        as_bytes = options.pop("as_bytes", False)
        service = {"service_type": self._service}
        response = self._session.request(
            url, method, json=body, headers=headers, endpoint_filter=service, **options
        )
        if not (response.content or as_bytes or method == "GET"):
            return None
        try:
            return response.content if as_bytes else response.json()
        except ValueError:
            if method != "GET":
                return None
            raise CloudError(f"{self._name} did not answer in JSON at {url}") from None


def _next_link(page: dict[str, Any], key: str) -> str | None:
    """The URL of the next page, in any of the forms that services have for it."""
    links = page.get(f"{key}_links") or page.get("links") or ()
    if isinstance(links, dict):
        return links.get("next")
    return page.get("next") or next((one["href"] for one in links if one["rel"] == "next"), None)


def _parse_endpoint(url: str, project_id: str) -> re.Match[str] | None:
    """Split an endpoint into its root, and the version and project that may follow that."""
    # Swift puts a prefix such as AUTH_ before the id. A long name may be another account's.
    project = rf"/(?:(?:[^/]*_)?{re.escape(project_id)}|[^/]{{16,}})"
    pattern = rf"(?P<root>\w+://.+?)(?P<version>/v\d[\d.]*(?P<project>{project})?)?/*"
    return re.fullmatch(pattern, url.replace("%(project_id)s", project_id))


def _pair(version: str) -> Microversion:
    major, minor, *_ = (*re.findall(r"\d+", version), 0, 0)
    return int(major), int(minor)
