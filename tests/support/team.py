"""Plans, and scripted leads and critics."""

import json

from support.project import answering, by_attempt

# A builder that writes a file named after its piece.
MAKE = 'echo "$LOOP_PIECE" >> "$NOTES/order"; echo $LOOP_ATTEMPT > "$LOOP_PIECE"'


def plan(*pieces, criteria=(), **sections):
    """A piece given as a name, or with fields, answers to a check that its file exists."""
    specs = [{"pieceId": piece} if isinstance(piece, str) else piece for piece in pieces]
    own = [
        {"id": s["pieceId"], "command": f"test -e {s['pieceId']}"}
        for s in specs
        if "criteria" not in s
    ]
    items = [{"criteria": [spec["pieceId"]], **spec} for spec in specs]
    return {
        "goal": "team",
        "sections": {
            "criteria": {"items": [*own, *criteria]},
            "pieces": {"items": items},
            **sections,
        },
    }


def saved(project, data):
    (project.notes / "plan.json").write_text(json.dumps(data))
    return project.notes / "plan.json"


def team_args(project, data, agent=MAKE, *args):
    return ["--plan", saved(project, data), "--agent-cmd", agent, "--yes", "--json", *args]


def run_team(project, data, agent=MAKE, *args):
    return project.loop(*team_args(project, data, agent, *args))


def by_piece(**scripts):
    cases = [f"{name}) {script}\n;;" for name, script in scripts.items()]
    return "\n".join(["case $LOOP_PIECE in", *cases, "esac", MAKE])


def critic(condition="true", notes=""):
    """Passes all its criteria if the shell condition holds in its tree."""
    return f"""
    {{ {condition}; }} && result=pass || result=fail
    each() {{ echo "$LOOP_CRITERIA" | sed "s/[^,]*/\\"&\\": \\"$1\\"/g"; }}
    echo "{{\\"criteria\\": {{$(each $result)}}, \\"evidence\\": {{$(each seen)}},
           \\"notes\\": \\"{notes}\\"}}" > "$LOOP_RESULT_FILE"
    """


def lead(*drafts):
    """Answers with each draft in turn, and keeps its prompts as the notes lead-N."""
    steps = [answering(**draft) for draft in drafts]
    counted = 'echo x >> "$NOTES/drafts"; LOOP_ATTEMPT=$(($(wc -l < "$NOTES/drafts")))'
    return f'{counted}; cat > "$NOTES/lead-$LOOP_ATTEMPT"; touch by-the-lead\n{by_attempt(*steps)}'


def meet(ours, theirs):
    """Holds a script until the other has come this far too."""
    return f'touch "$NOTES/{ours}"; until test -e "$NOTES/{theirs}"; do sleep 0.02; done'


def landed(name):
    return f"until git cat-file -e loop/team:{name}; do sleep 0.02; done"


def pieces(state):
    return {piece["pieceId"]: piece for piece in state["pieces"]}


def tries(state):
    return {name: len(piece["attempts"]) for name, piece in pieces(state).items()}
