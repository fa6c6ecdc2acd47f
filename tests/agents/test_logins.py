"""What an adapter can tell without starting its CLI."""

from pathlib import Path

import pytest

from loopwright.agents import registry
from loopwright.process import namespaces
from loopwright.project import home_paths


def load(name):
    return registry.load(registry.named(name))


@pytest.mark.parametrize(
    ("name", "variables", "files"),
    [
        ("gemini", {"GEMINI_API_KEY": "dummy"}, {}),
        ("gemini", {}, {"../home/.gemini/settings.json": '// mine\n{"selectedType": "x"}'}),
        ("gemini", {}, {".env": "GEMINI_API_KEY=dummy"}),
        ("aider", {"DEEPSEEK_API_KEY": "dummy"}, {}),
        ("aider", {}, {".aider.conf.yml": "model: ollama/small"}),
        ("aider", {}, {"../home/.aider/oauth-keys.env": "OPENROUTER_API_KEY=dummy"}),
    ],
)
def test_each_way_of_logging_in_is_seen(folder, env, monkeypatch, name, variables, files):
    monkeypatch.chdir(folder.root)
    assert not load(name).logged_in(env)
    folder.write(files)
    assert load(name).logged_in(env | variables)


@pytest.mark.parametrize(
    ("name", "variables", "paths"),
    [
        ("claude", {}, "/h/.claude /h/.claude.json"),
        ("claude", {"CLAUDE_CONFIG_DIR": "/c"}, "/c"),
        ("codex", {"CODEX_HOME": "/c"}, "/c"),
        ("gemini", {"GEMINI_CLI_HOME": "/g"}, "/g/.gemini"),
        ("aider", {}, "/h/.aider"),
        (
            "opencode",
            {"XDG_DATA_HOME": "/d"},
            "/d/opencode /h/.local/state/opencode /h/.config/opencode /h/.cache/opencode",
        ),
        ("acp:/opt/bin/gemini --acp", {}, "/h/.gemini"),
        ("acp:unknown", {}, ""),
    ],
)
def test_where_each_cli_keeps_its_state(name, variables, paths):
    assert load(name).state_paths({"HOME": "/h", **variables}) == [*map(Path, paths.split())]


VERTEX_SETTINGS = '// mine\n{"security": {"auth": {"selectedType": "vertex-ai"}}}'
CODEX_PROFILE = 'profile = "work"\n[profiles.work]\nmodel_provider = "amazon-bedrock"'


@pytest.mark.parametrize(
    ("name", "variables", "files", "opened"),
    [
        ("claude", {"CLAUDE_CODE_USE_BEDROCK": "0"}, {}, ""),
        ("claude", {"CLAUDE_CODE_USE_FOUNDRY": "true"}, {}, ".azure"),
        (
            "claude",
            {},
            {".claude/settings.json": '\ufeff{"env": {"CLAUDE_CODE_USE_VERTEX": 1}}\r\n'},
            ".config/gcloud",
        ),
        ("claude", {}, {".claude/settings.json": '{"env": ['}, ""),
        ("codex", {}, {".codex/config.toml": 'model_provider = "amazon-bedrock"'}, ".aws"),
        ("codex", {}, {".codex/config.toml": CODEX_PROFILE}, ".aws"),
        ("gemini", {"GOOGLE_GENAI_USE_VERTEXAI": "true"}, {}, ".config/gcloud"),
        ("gemini", {"GOOGLE_GENAI_USE_VERTEXAI": "false"}, {}, ""),
        ("acp:gemini --acp", {}, {".gemini/settings.json": VERTEX_SETTINGS}, ".config/gcloud"),
        ("opencode:amazon-bedrock/big", {}, {}, ".aws"),
        (
            "opencode",
            {},
            {".config/opencode/opencode.jsonc": '"google-vertex/x"'},
            ".config/gcloud",
        ),
        ("opencode:openai/x", {}, {".config/opencode/opencode.json": '"amazon-bedrock"'}, ""),
        ("aider:bedrock/big", {}, {}, ".aws"),
        ("aider", {}, {".aider.conf.yml": "model: vertex_ai/big"}, ".config/gcloud"),
        ("acp:aws run-agent", {}, {}, ""),
    ],
)
def test_only_the_cloud_that_an_agent_uses_is_opened(folder, env, name, variables, files, opened):
    clouds = (".aws", ".azure", ".config/gcloud")
    files = files | {f"{cloud}/key": "" for cloud in clouds}
    folder.write({f"../home/{path}": text for path, text in files.items()})
    home_paths.keys.cache_clear()
    paths = registry.state_of(load(name), env | variables)
    assert [cloud for cloud in clouds if Path(env["HOME"], cloud) in paths] == opened.split()


@pytest.mark.parametrize(
    ("command", "opened"),
    [
        ("npx -y @zed-industries/claude-agent-acp@latest", ".claude .claude.json"),
        ("codex-acp", ".codex"),
        ("/opt/bin/goose acp", ".config/goose"),
        ("npx @qwen-code/qwen-code --acp", ".qwen"),
    ],
)
def test_an_acp_agent_gets_the_folders_of_its_name(folder, env, command, opened):
    folder.write({"../home/.config/goose/a": "", "../home/.qwen/a": "", "../home/.npx/a": ""})
    paths = registry.state_of(load(f"acp:{command}"), env)
    assert paths == [Path(env["HOME"], name) for name in opened.split()]


def test_macos_has_caches_of_its_own(env, monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    assert Path(env["HOME"], "Library/Caches") in home_paths.caches(env)


@pytest.mark.parametrize(
    ("setting", "value", "advice"),
    [
        ("kernel/apparmor_restrict_unprivileged_userns", "1", "bwrap-userns-restrict"),
        ("kernel/apparmor_restrict_unprivileged_userns", "0", "an outer sandbox"),
        ("user/max_user_namespaces", "0", "sysctl user.max_user_namespaces"),
        (".dockerenv", "", "--security-opt"),
    ],
)
def test_the_remedy_for_no_namespaces_fits_the_system(folder, monkeypatch, setting, value, advice):
    monkeypatch.setattr(namespaces, "_SETTINGS", folder.root)
    monkeypatch.setattr(namespaces, "_SIGNS_OF_A_CONTAINER", [folder.root / ".dockerenv"])
    folder.write({setting: f"{value}\n"})
    assert advice in namespaces.remedy()
