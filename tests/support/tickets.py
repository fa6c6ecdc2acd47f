"""Tickets whose builder makes a file of the ticket's name, and whose check looks for it."""

import json

MAKE = 'echo "$LOOP_RUN" >> "$NOTES/calls"; echo 1 > "$LOOP_RUN.txt"'
HAS_ITS_FILE = 'test -e "$LOOP_RUN.txt"'
OPTIONS = ("--check", HAS_ITS_FILE, "--prove", "off")


def spending(**usage):
    return f"""echo '{json.dumps({"usage": usage})}' > "$LOOP_RESULT_FILE\""""


def add(project, name, agent=MAKE, *more):
    args = ["queue", "add", f"make {name}", "--name", name, "--agent-cmd", agent, *OPTIONS]
    return project.loop(*args, *more).expect(0)


def statuses(project):
    listed = project.loop("queue", "list", "--json").expect(0).json
    return {one["ticket"]: one["status"] for one in listed}


def run(project, code, *more):
    return project.loop("queue", "run", "--json", *more).expect(code)


def by_name(report):
    return {one["ticket"]: one for one in report.json["tickets"]}
