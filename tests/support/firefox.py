"""The system's Firefox, over WebDriver BiDi. Playwright can drive only its own build."""

import json
import os
import subprocess
from contextlib import contextmanager

from websockets.sync.client import connect

from support import programs
from support.project import until


class Tab:
    def __init__(self, socket):
        self._socket = socket
        # Uncaught errors, and those on the console.
        self.errors = []
        self._call("session.new", capabilities={})
        self._call("session.subscribe", events=["log.entryAdded"])
        self._context = self._call("browsingContext.create", type="tab")["context"]

    def go_to(self, url):
        self._call("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate(self, expression):
        target = {"context": self._context}
        found = self._call(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        return found["result"].get("value")

    def shows(self, selector):
        return self.evaluate(f"document.querySelector({json.dumps(selector)})?.checkVisibility()")

    def _call(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(60)))["type"] == "event":
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]


@contextmanager
def firefox_tab(profile):
    profile.mkdir()
    # It would look for updates and lists.
    (profile / "user.js").write_text('user_pref("network.dns.disabled", true);\n')
    argv = [programs.firefox(), "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    env = {"PATH": os.environ["PATH"], "HOME": str(profile)}
    address = profile / "WebDriverBiDiServer.json"
    with subprocess.Popen(argv, env=env, stderr=subprocess.DEVNULL) as browser:
        try:
            until(lambda: address.exists() and "}" in address.read_text(), "Firefox to listen")
            port = json.loads(address.read_text())["ws_port"]
            with connect(f"ws://127.0.0.1:{port}/session", proxy=None) as socket:
                yield Tab(socket)
        finally:
            browser.terminate()
