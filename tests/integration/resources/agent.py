"""A guest's deployment agent. It knows only the URL to poll, and has no token."""

import email.utils

import requests

from heatlite.scheduler import green


def inputs(deployment):
    return {one["name"]: one["value"] for one in deployment["inputs"]}


class Agent:
    """Like os-collect-config, it skips a document that is no newer than the last one. Like
    heat-config, it applies each id once."""

    def __init__(self, url, transport=None):
        self.url = url
        self.document = {"deployments": []}
        self.applied = []
        self._modified = None
        self._http = requests.Session()
        self._http.trust_env = False
        if transport:
            self._http.mount("http://", transport)

    def poll(self):
        """The deployments that are new to it."""
        head = self._http.head(self.url)
        head.raise_for_status()
        modified = email.utils.parsedate_to_datetime(head.headers["Last-Modified"])
        if self._modified is None or modified > self._modified:
            self.document, self._modified = self._http.get(self.url).json(), modified
            self.url = self.document["os-collect-config"]["request"]["metadata_url"]
        seen = {one["id"] for one in self.applied}
        new = [one for one in self.document["deployments"] if one["id"] not in seen]
        self.applied += new
        return new

    def take(self, count=1, every=0.3):
        """Poll until that many are new."""
        new = []
        for _ in range(200):
            if len(new := new + self.poll()) >= count:
                return new
            green.pause(every)
        raise AssertionError(f"only {len(new)} of {count} deployments came")

    def answer(self, deployment, body=None, **outputs):
        given = inputs(deployment)
        content = {"data": body} if body else {"json": {"deploy_status_code": 0, **outputs}}
        verb, url = given["deploy_signal_verb"], given["deploy_signal_id"]
        return self._http.request(verb, url, **content).status_code
