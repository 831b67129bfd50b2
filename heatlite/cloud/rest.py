"""One service's API as JSON, for services without a client and calls that a client lacks."""

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlsplit

from heatlite.cloud.credentials import Credentials

if TYPE_CHECKING:
    from heatlite.cloud.session import Session

Microversion = tuple[int, int]


class Rest:
    """Paths are relative to the service's endpoint in the catalog."""

    def __init__(self, session: "Session", credentials: Credentials, service: str) -> None:
        self._session = session
        self.adapter_arguments: dict[str, Any] = {
            "session": session,
            "service_type": service,
            "interface": credentials.interface,
            "region_name": credentials.region,
            "endpoint_override": credentials.endpoints.get(service),
        }

    @functools.cached_property
    def _adapter(self) -> Any:
        from keystoneauth1.adapter import Adapter

        return Adapter(**self.adapter_arguments)

    def endpoint(self) -> str | None:
        """The service's URL, or None if the cloud lacks the service."""
        where = self.adapter_arguments
        urls = self._session.access().service_catalog.get_urls(
            service_type=where["service_type"],
            interface=where["interface"],
            region_name=where["region_name"],
        )
        return where["endpoint_override"] or next(iter(urls), None)

    def request(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        """The reply's JSON, if any. `options` are keystoneauth's: `params`, `microversion`..."""
        response = self._adapter.request(path, method, json=body, **options)
        return (
            response.json()
            if "json" in response.headers.get("Content-Type", "") and response.content
            else None
        )

    def get(self, path: str, microversion: Microversion | None = None, /, **query: Any) -> Any:
        return self.request("GET", path, params=query, microversion=microversion)

    def list(
        self, path: str, key: str, microversion: Microversion | None = None, /, **query: Any
    ) -> Iterator[dict[str, Any]]:
        """The items under `key` of every page."""
        params: Any = query
        while True:
            page = self.request("GET", path, params=params, microversion=microversion)
            yield from page[key]
            links = page.get(f"{key}_links", ())
            link = page.get("next") or next((x["href"] for x in links if x["rel"] == "next"), None)
            if not link or not page[key]:
                return
            # Behind a proxy a link may name the wrong host, so only its query is taken.
            params = parse_qsl(urlsplit(link).query, keep_blank_values=True)

    def negotiate(self, highest_known: Microversion) -> Microversion | None:
        """The newest microversion that both sides speak; None if the service has none."""
        major = f"v{highest_known[0]}"
        url = self.endpoint() or ""
        document = self.get(url.split(f"/{major}")[0].rstrip("/") + "/")
        offered = [
            tuple(map(int, version["version"].split(".")))
            for version in document.get("versions", ())
            if version["id"].startswith(major) and version.get("version")
        ]
        return min(highest_known, max(offered)) if offered else None  # type: ignore[return-value]
