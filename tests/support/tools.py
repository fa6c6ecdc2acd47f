"""Put real tools on a project's PATH, and start servers as its person would."""

import os
import socket
import subprocess
import sys
from pathlib import Path

from support.programs import BASICS, ambient, base_python, node_tool
from support.project import until

AMBIENT = dict(os.environ)
IDENTITY = "-c user.name=Tester -c user.email=tester@example.com"
# Serves the file `answer` of its folder, on the port that it is given.
SERVER = """\
import http.server, socket, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(open("answer", "rb").read())
    def log_message(self, *_):
        pass
address = (sys.argv + ["127.0.0.1"])[2]
class Server(http.server.HTTPServer):
    address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
Server((address, int(sys.argv[1])), Handler).serve_forever()
"""
# Prints what a port serves, and fails unless that is 42. With `--wait` it waits for the server.
ASK = """\
import sys, time, urllib.request
host = "127.0.0.1" if "--host" not in sys.argv else sys.argv[sys.argv.index("--host") + 1]
while True:
    try:
        said = urllib.request.urlopen(f"http://{host}:{sys.argv[1]}").read().decode()
        break
    except OSError:
        if "--wait" not in sys.argv:
            raise SystemExit("nothing answers")
        time.sleep(0.02)
print("served", said)
raise SystemExit(said.strip() != "42")
"""
WEB = {"server.py": SERVER, "ask.py": ASK}


def offer(project, *names):
    for name in names:
        project.offer(name, base_python() if name == "python" else ambient(name))


def with_cargo(project):
    offer(project, "cargo", "rustc", "rustdoc", "cc", "ld", "as")
    project.env["RUSTUP_HOME"] = AMBIENT.get("RUSTUP_HOME", f"{AMBIENT['HOME']}/.rustup")


def with_node_tools(project, *names):
    """Offer these pinned programs, and let the project's tests `require` their packages."""
    offer(project, "node", "npm")
    for name in names:
        project.offer(name, node_tool(name))
    project.env["NODE_PATH"] = str(node_tool(names[0]).parents[1])
    project.env["npm_config_update_notifier"] = "false"


def without(project, *names):
    """Take basic programs off the project's PATH."""
    folder, basics = map(Path, project.env["PATH"].split(":"))
    for name in (name for name in BASICS if name not in names and (basics / name).exists()):
        project.offer(name, basics / name)
    project.env["PATH"] = str(folder)


def plain_users_prefix():
    """Root can read and delete anything. In a user namespace it owns its files, and no more."""
    if os.geteuid() != 0:
        return []
    return [ambient("unshare"), "--user", "--map-user=1", "--map-group=1"]


def as_a_plain_user(project):
    project.prefix = plain_users_prefix()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_up(port, address="127.0.0.1"):
    try:
        socket.create_connection((address, port)).close()
    except OSError:
        return False
    return True


def serve(project, folder, address="127.0.0.1"):
    """Start a server of that folder's `answer`, outside `loop`. Return its port."""
    port = free_port()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    project.spawn("-c", SERVER, port, address, program=[sys.executable], cwd=folder, **quiet)
    until(lambda: is_up(port, address), "the server")
    return port


def results(run):
    """How the first check came out on the base, and then on each attempt."""
    verdicts = [run.json["baseline"][0], *(a["verdicts"][0] for a in run.attempts if a["verdicts"])]
    return [verdict["result"] for verdict in verdicts]
