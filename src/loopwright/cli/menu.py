"""Each command's summary, so that `--help` need import none of `commands/`."""

# What `loop` alone shows: how each is typed, and what it does.
BASICS = {
    'loop "GOAL"': "Have an agent work until your checks pass.",
    "loop status": "See where the run stands, and what to type next.",
    "loop board": "Watch and steer it in the browser.",
    "loop diff": "Read what it changed.",
    "loop apply": "Put the change in your checkout, uncommitted.",
}
SECTIONS = {
    "Start": {
        "run": "Have an agent work until the checks pass.",
        "queue": "Leave a backlog of tickets, each of which becomes a run.",
        "demo": "Watch a scripted agent fail, cheat, and then pass honestly.",
        "init": "Write loop.toml from what is detected, or install the skills.",
        "config": "Show each setting, and where it came from.",
        "doctor": "Look for what would stop a run.",
    },
    "Watch": {
        "status": "Say where a run stands, and what to type next.",
        "runs": "List the project's runs, newest first.",
        "logs": "Print what the agents and the checks printed.",
        "diff": "Show what a run changed.",
        "report": "Tell a run's whole story, in Markdown or HTML.",
        "board": "Watch and steer a run in the browser.",
        "fleet": "See every run of this machine in the browser.",
    },
    "Decide": {
        "ratify": "Accept the proposed plan, or a revision of your own.",
        "decline": "Refuse the proposed plan.",
        "resolve": "Answer a gate.",
        "note": "Tell the builder something that it must read before work passes.",
        "also": "Ask for one more change to a run, even one that has passed.",
        "takeover": "Stop a piece's agent, and open a shell in its worktree.",
        "handback": "Have your edits judged as an attempt, and go on with the run.",
    },
    "Control": {
        "stop": "End a run's processes and save its work.",
        "resume": "Go on with a run, from the work that it has.",
        "clean": "Remove a run's worktrees, branch and snapshots.",
        "recover": "Say what a crash left to put in order.",
        "piece": "Add, inspect and steer the pieces of a run.",
    },
    "Take the result": {
        "apply": "Put a run's work in the checkout, uncommitted.",
        "merge": "Merge passed runs into your branch.",
        "pr": "Push a passed run's branch, and open or update its pull request.",
        "preview": "Run the project's dev server on a run's work, until Ctrl-C.",
        "archive": "Archive merged OpenSpec changes that you have checked.",
    },
    "For an agent that leads from a chat": {
        "up": "Create or reopen a run that you lead, and start the board.",
        "plan": "Propose the plan on stdin as the next revision.",
        "push": "Report the events on stdin: all of them, or none.",
        "wait": "Print every event after the cursor, once there is one to wake for.",
        "state": "Print the run as JSON.",
        "protocol": "Print the protocol's version.",
        "mcp": "Serve the lead's commands over MCP, on stdin and stdout.",
    },
    "Memory": {
        "wiki": "Read and search the notes that runs leave.",
        "rails": "Standing rules for every run.",
        "lessons": "List, edit and promote what earlier runs learnt.",
    },
    "Schedules and other machines": {
        "automation": "Run a prompt or a check on a schedule.",
        "serve": "Host the board for a team.",
        "worker": "Run attempts and checks for other machines, in this clone.",
    },
    "Without a run": {
        "check": "Run the project's checks on the checkout.",
        "guard": "Say whether a change weakens a test or a check.",
        "completion": "Print the script for shell completion.",
    },
}
COMMANDS = [name for section in SECTIONS.values() for name in section]
GROUPS = ("piece", "serve", "wiki", "rails", "lessons", "automation", "queue")
