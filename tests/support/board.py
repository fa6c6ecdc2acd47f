"""The board's server, as a script or a browser would reach it."""

import html
import http.client
import json
import re
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from support import programs
from support.project import until


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    data: bytes

    @property
    def text(self):
        return self.data.decode()

    @property
    def json(self):
        return json.loads(self.data)

    def expect(self, status):
        assert self.status == status, self.data[:2000]
        return self


def request(url, token=None, body=None, headers=None):
    parts = urlsplit(url)
    assert parts.hostname == "127.0.0.1"
    sent = {"Authorization": f"Bearer {token}"} if token else {}
    if isinstance(body, dict | list):
        body, sent["Content-Type"] = json.dumps(body), "application/json"
    connection = http.client.HTTPConnection(parts.netloc, timeout=60)
    try:
        target = url.partition(parts.netloc)[2]
        connection.request("GET" if body is None else "POST", target, body, sent | (headers or {}))
        reply = connection.getresponse()
        return Reply(reply.status, reply.headers, reply.read())
    finally:
        connection.close()


class Board:
    def __init__(self, project):
        self.project = project

    @cached_property
    def view_link(self):
        """To the latest run, or to Fleet if there is none."""
        return self.project.loop("board", "--json").expect(0).json["url"]

    def persons_link(self):
        return self.project.person("board", "--json").expect(0).json["url"]

    @property
    def url(self):
        return self.view_link.partition("?")[0]

    @property
    def origin(self):
        return f"http://{urlsplit(self.url).netloc}"

    @property
    def viewer(self):
        return self.view_link.partition("token=")[2]

    @cached_property
    def person(self):
        page = request(self.persons_link()).expect(200).text
        return re.search(r'name="key" content="(\w+)"', page)[1]

    def get(self, address="", token=None):
        """An address under the run's own, unless it begins with `//`."""
        url = self.origin + address[1:] if address.startswith("//") else self.url + address
        return request(url, token or self.viewer)

    def decide(self, do, **fields):
        return request(f"{self.url}/decide", self.person, {"do": do, **fields})

    def start(self, do, **fields):
        """Send the form that starts a run, for the one project that the board knows."""
        token = self.person
        [folder] = Path(self.project.env["LOOP_HOME"]).glob("projects/*/")
        return request(f"{self.origin}/start", token, {"do": do, "project": folder.name, **fields})

    def take(self, do, **fields):
        """Press a button that takes the work, and return the part of the page once that is over."""
        shown = dict(re.findall(r'name="(head|branch)" value="([^"]*)"', self.ways_to_take))
        request(f"{self.url}/take", self.person, {"do": do, **shown, **fields}).expect(200)
        return until(lambda: "…</b>" not in (part := self.ways_to_take) and part)

    @property
    def ways_to_take(self):
        return html.unescape(self.get("/take", self.person).expect(200).text)

    def close(self):
        home = Path(self.project.env["LOOP_HOME"])
        for run in home.glob("projects/*/runs/*/supervisor.log"):
            self.project.loop("stop", run.parent.name)
        self.project.loop("board", "--stop")


def serious_violations(page):
    page.evaluate(programs.axe())
    found = page.evaluate("axe.run()")["violations"]
    serious = (v for v in found if v["impact"] in ("serious", "critical"))
    return [(v["id"], v["nodes"][0]["html"], v["nodes"][0]["failureSummary"]) for v in serious]
