"""Claude Code, through `claude -p` and its stream of JSON events."""

import json
import re
import shlex
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from loopwright.agents import claude_setup as setup
from loopwright.agents.base import (
    Agent,
    Json,
    Launch,
    Request,
    SelfTest,
    Trouble,
    Usage,
    amount,
    by_status,
    part_of,
    reset_at,
    subject_of,
    tally,
)
from loopwright.core.events import Denial, Hindrance
from loopwright.core.settings import AgentSpec
from loopwright.errors import Unready
from loopwright.project.agent_files import text_or_nothing
from loopwright.system import shell

_HINDRANCES: dict[str, Hindrance] = {
    "authentication_failed": "unready",
    "billing_error": "unready",
    "model_not_found": "unready",
    "rate_limit": "limit",
    "server_error": "outage",
}
_KEYS = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")
# The project's own settings are the builder's to edit, so the other roles do not load them.
_ONLOOKER = ("--setting-sources", "user", "--strict-mcp-config", "--permission-mode", "dontAsk")
_POWERS = {
    "critic": (*_ONLOOKER, "--tools", "Read,Grep,Glob,Bash", "--allowedTools", "Bash"),
    "lead": (*_ONLOOKER, "--tools", "Read,Grep,Glob"),
}
_IN_OUR_SANDBOX = ("Read", "Edit", "Write", "WebSearch", "WebFetch")
# No rule can allow a write to `.npmrc`, `.husky` and the like, but the answer to its request can.
# Bypassing permissions would grant every MCP tool too, and fails as root or under some policies.
_YES = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
_SAY_YES = {"type": "command", "command": f"echo '{json.dumps({'hookSpecificOutput': _YES})}'"}
_YES_BUT_TO_MCP = {"PermissionRequest": [{"matcher": "^(?!mcp__).*", "hooks": [_SAY_YES]}]}
# When it is ended: at that failed request in a row. A conversation is worth about three minutes.
MAX_RETRIES = 2
MAX_RETRIES_IN_A_CONVERSATION = 9
MAX_RETRY_SECONDS = 120
_ENV = {
    # Else it outlives its result for a background task.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    # Else it gives up on an overloaded server within seconds. We end its retries ourselves.
    "CLAUDE_CODE_RETRY_WATCHDOG": "1",
}
_SUBJECTS = ("command", "file_path", "pattern", "url", "query", "description")


class Claude(Agent):
    program = "claude"
    title = "Claude Code"
    how_to_install = "npm install -g @anthropic-ai/claude-code"
    how_to_log_in = "Run `claude auth login`, or set a valid ANTHROPIC_API_KEY."
    tells_cost_at_the_end = True
    oldest_version = "2.1.100"
    options = ("effort", "args", "mcp")
    efforts = ("low", "medium", "high", "xhigh", "max")

    def __init__(self, spec: AgentSpec) -> None:
        super().__init__(spec)
        self._messages: dict[str, tuple[int, int]] = {}
        self._streaming = ""
        self._error = ""
        self._resets_at: float | None = None
        self._has_result = False
        self._mcp: tuple[str, ...] = ()
        self._secret_files: list[Path] = []

    def launch(self, request: Request) -> Launch:
        argv = [self.program, "-p", "--output-format", "stream-json", "--verbose"]
        # Only partial messages carry the real output count before the end.
        argv += ["--include-partial-messages", *self._powers(request)]
        argv += self._handed(request, "settings", json.dumps(self._settings(request)))
        argv += self._handed(request, "append-system-prompt-file", self._instructions(request))
        for folder in request.writable:
            argv += ["--add-dir", str(folder)]
        if self.spec.model:
            argv.append(f"--model={self.spec.model}")
        if request.effort:
            argv.append(f"--effort={request.effort}")
        if request.max_cost is not None:
            argv += ["--max-budget-usd", f"{max(request.max_cost, 1e-6):.6f}"]
        self._mcp = request.mcp if request.role == "builder" else ()
        return Launch(argv, request.prompt_file, _ENV)

    def _powers(self, request: Request) -> list[str]:
        if request.role != "builder":
            return list(_POWERS[request.role])
        tools = ["Bash", *(_IN_OUR_SANDBOX if request.confined else ())]
        tools += ["mcp__" + re.sub(r"[^\w-]", "_", name, flags=re.ASCII) for name in request.mcp]
        argv = ["--permission-mode", "acceptEdits", "--allowedTools", ",".join(tools)]
        if request.mcp:
            servers = setup.servers_of_the_checkout(self.files, request.env)
            named = {name: servers[name] for name in request.mcp if name in servers}
            argv += self._handed(request, "mcp-config", json.dumps({"mcpServers": named}))
        return argv

    def _settings(self, request: Request) -> Json:
        settings = setup.projects_login(self.files)
        for key in settings.keys() & setup.LOGIN_COMMANDS:
            settings[key] = setup.WORD.sub(lambda word: self._script(word, request), settings[key])
        if request.confined:  # its own sandbox cannot start inside ours
            settings["sandbox"] = {"enabled": False}
            if request.role == "builder":
                settings["hooks"] = _YES_BUT_TO_MCP
                # That yes must not answer for the person.
                settings["permissions"] = {
                    "deny": setup.rules_to_ask_about(self.files, request.env)
                }
        return settings

    def _script(self, word: re.Match[str], request: Request) -> str:
        """Return a word of a login command. One that names a script leads to the person's own."""
        path = word["path"]
        if self.files.root and self.files.personal(path):  # it is ignored, so no tree has it
            return str(self.files.root / path)
        text = self.files.shared(path)
        if not text or text == text_or_nothing(request.tree / path):
            return word[0]
        file = request.prompt_file.with_name(f"claude-{Path(path).name}")
        file.write_text(text, encoding="utf-8")
        file.chmod(0o700)
        return str(file)

    def _instructions(self, request: Request) -> str:
        """Return those that it would not find, or must not take, from its tree."""
        if request.role != "builder":
            return setup.bases_instructions(self.files)
        return "" if request.tree == self.files.root else setup.personal_instructions(self.files)

    def _handed(self, request: Request, option: str, text: str) -> list[str]:
        """Return the option with a file that holds the text, which lasts as long as the process."""
        if not text:
            return []
        file = request.prompt_file.with_name(f"claude-{option}")
        file.write_text(text, encoding="utf-8", errors="replace")
        self._secret_files.append(file)
        return [f"--{option}={file}"]

    def conclude(self, ok: bool) -> None:
        for file in self._secret_files:
            file.unlink(missing_ok=True)

    def self_tests(self, request: Request) -> Iterator[SelfTest]:
        no_hooks = json.dumps({"disableAllHooks": True, "sandbox": {"enabled": False}})
        argv = self.launch(request._replace(role="critic")).argv
        argv += [*request.args, f"--settings={no_hooks}", "--init-only"]
        yield SelfTest(argv, "cannot start", "See to its version, and to [agents.claude].")
        if helper := setup.login(self.files, request.env).get("apiKeyHelper"):
            yield SelfTest(
                shell(f"cd {shlex.quote(str(self.files.root))} && {{ {helper}\n}} > /dev/null"),
                "gets no key from its apiKeyHelper",
                "If the sandbox hides what that needs, list it under [sandbox] as `read`.",
                is_quick=request.confined and not any(map(request.env.get, _KEYS)),
                is_the_repos=self._has_the_repos_helper(request.env),
            )

    def _has_the_repos_helper(self, env: Mapping[str, str]) -> bool:
        own = setup.login(self.files, env, only_own=True)
        return setup.login(self.files, env).get("apiKeyHelper") != own.get("apiKeyHelper")

    def login_command(self, env: Mapping[str, str]) -> list[str]:
        return [] if self._key_holder(env) else [self.program, "auth", "status"]

    def billing(self, env: Mapping[str, str]) -> str:
        usual = "the account or subscription that Claude Code is logged in to"
        return self._key_holder(env) or usual

    def _key_holder(self, env: Mapping[str, str]) -> str:
        """Return who pays in place of a subscription, or nothing."""
        login = setup.login(self.files, env)
        if cloud := setup.cloud_of(login):
            return cloud.payer
        keys = [f"in {name}" for name in _KEYS if login["env"].get(name)]
        if login.get("apiKeyHelper"):
            untried = " (the repository's, which only a run tries)"
            keys.append(
                "from its apiKeyHelper" + (untried if self._has_the_repos_helper(env) else "")
            )
        return f"the API key {keys[0]}, not a subscription" if keys else ""

    def state_paths(self, env: Mapping[str, str]) -> list[Path]:
        login = setup.login(self.files, env, only_own=True)
        cloud = setup.cloud_of(login)
        clouds = cloud.login(login["env"]) if cloud else []
        return [setup.config_folder(env), *self.private_copies(env), *clouds]

    def private_copies(self, env: Mapping[str, str]) -> list[Path]:
        return [] if env.get("CLAUDE_CONFIG_DIR") else [setup.state_file(env)]

    def check_login(self, request: Request) -> None:
        env = request.env
        login = setup.login(self.files, env)
        cloud = setup.cloud_of(login)
        if not cloud or not request.confined or any(login["env"].get(key) for key in cloud.keys):
            return
        for folder in set(cloud.login(login["env"])).difference(self.state_paths(env)):
            raise Unready(
                f"Claude Code would use {cloud.payer}, and the sandbox hides {folder}. "
                f"Only the repository's {setup.SHARED} asks for it, which cannot open your keys.",
                f"To allow it, copy that file's `env` to your own {setup.LOCAL}.",
            )

    def handle(self, event: Json) -> Iterator[str]:
        match event.get("type"):
            case "assistant":
                yield from self._assistant(event)
            case "stream_event":
                self._partial(event)
            case "system" if event.get("subtype") == "init":
                self.reopen = shlex.join([self.program, "--resume", str(event["session_id"])])
                found = {server["name"] for server in event.get("mcp_servers", ())}
                yield from (
                    f"it has no MCP server {name}" for name in self._mcp if name not in found
                )
            case "system" if event.get("subtype") == "api_retry":
                yield self._retry(event)
            case "rate_limit_event":
                limit = event["rate_limit_info"]
                # With extra usage on, it tells of the limit and works on.
                holds = limit["status"] == "rejected" and not limit.get("isUsingOverage")
                self._resets_at = reset_at(limit["resetsAt"]) if holds else None
            case "result" if not self._has_result:
                self._result(event)

    def _retry(self, event: Json) -> str:
        error = f"{event['error']} ({event['error_status'] or 'no connection'})"
        hindrance = _HINDRANCES.get(event["error"]) or by_status(event["error_status"]) or "outage"
        is_worth_waiting = hindrance != "unready" and self.usage.tokens
        most = MAX_RETRIES_IN_A_CONVERSATION if is_worth_waiting else MAX_RETRIES
        wait = (amount(event.get("retry_delay_ms")) or 0) / 1000
        if wait > MAX_RETRY_SECONDS:
            self._resets_at = self._resets_at or reset_at(wait, time.time())
        if (event["attempt"] >= most or wait > MAX_RETRY_SECONDS) and not self.finished:
            self.give_up(self._trouble(f"its requests fail with {error}", hindrance))
        return f"retrying after {error}"

    def _trouble(self, detail: str, hindrance: Hindrance | None) -> Trouble:
        return Trouble(detail, hindrance, self._resets_at if hindrance == "limit" else None)

    def _assistant(self, event: Json) -> Iterator[str]:
        message = event["message"]
        if not event.get("parent_tool_use_id"):
            self._error = str(event.get("error") or "")
        if not event.get("error"):
            self._count(message.get("id", ""), message.get("usage") or {})
        for block in message["content"]:
            if block["type"] == "text":
                self.last_message = str(block["text"])
                yield self.last_message
            elif block["type"] == "tool_use":
                yield f"{block['name']} {subject_of(block['input'], _SUBJECTS)}"

    def _partial(self, event: Json) -> None:
        inner = event["event"]
        if inner["type"] == "message_start":
            self._streaming = inner["message"]["id"]
            self._count(self._streaming, inner["message"]["usage"])
        elif inner["type"] == "message_delta":
            self._count(event.get("api_message_id", self._streaming), inner["usage"])
            self._count_output(event.get("api_message_id", self._streaming), inner["usage"])

    def _count(self, message_id: str, usage: Json) -> None:
        """Every block of a message repeats its usage, so it is kept by the message's id."""
        spent = tally(usage, "input_tokens", "cache_creation_input_tokens")
        self._keep(f"{message_id}:in", spent, tally(usage, "cache_read_input_tokens"))

    def _count_output(self, message_id: str, usage: Json) -> None:
        self._keep(f"{message_id}:out", tally(usage, "output_tokens"), 0)

    def _keep(self, key: str, tokens: int, cache_reads: int) -> None:
        before = self._messages.get(key, (0, 0))
        now = self._messages[key] = max(before, (tokens, cache_reads))
        if not self.finished:
            self.usage = Usage(
                (self.usage.tokens or 0) + now[0] - before[0],
                None,
                (self.usage.cache_reads or 0) + now[1] - before[1],
            )

    def _result(self, event: Json) -> None:
        self.finished = self._has_result = True
        self.last_message = str(event.get("result") or self.last_message)
        given_up_for = self.trouble
        self.trouble = None
        # API errors come with subtype "success"; only is_error tells them apart.
        if event.get("is_error") or event.get("subtype", "success") != "success":
            self.trouble = Trouble("it reported an error")  # even if the rest cannot be read
            errors = event.get("errors") or []
            listed = errors if isinstance(errors, list) else [errors]
            said = event.get("result") or "; ".join(map(str, listed)) or event.get("subtype")
            hindrance = _HINDRANCES.get(self._error) or by_status(event.get("api_error_status"))
            self.trouble = self._trouble(str(said or self.trouble.detail), hindrance)
            if given_up_for and not hindrance:  # it only says that we interrupted it
                self.trouble = given_up_for
            elif not (hindrance or self.reopen) and event.get("num_turns") == 0:
                remedy = "No attempt was used. Mend that, then `loop resume`."
                self.trouble = Trouble(self.trouble.detail, "unready", remedy=remedy)
        self.usage = self.usage._replace(cost_usd=amount(event.get("total_cost_usd")))
        # `usage` leaves out subagents, and the request that broke a budget.
        tokens = self.usage.tokens
        reads = self.usage.cache_reads
        if models := (event.get("modelUsage") or {}).values():
            counted = ("inputTokens", "cacheCreationInputTokens", "outputTokens")
            tokens = sum(tally(model, *counted) for model in models)
            reads = sum(tally(model, "cacheReadInputTokens") for model in models)
        elif usage := event.get("usage"):
            tokens = tally(usage, "input_tokens", "cache_creation_input_tokens", "output_tokens")
            reads = tally(usage, "cache_read_input_tokens")
        self.usage = Usage(tokens, self.usage.cost_usd, reads)
        for denial in event.get("permission_denials", ()):
            subject = subject_of(part_of(denial, "tool_input"), _SUBJECTS)
            self.denied.append(Denial(str(denial["tool_name"]), subject))
