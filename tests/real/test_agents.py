"""The real Claude Code and Codex programs, under a scripted model, judged by the files that they make."""

import json
import subprocess
import sysconfig
from pathlib import Path

import pytest
from scripted_model import ScriptedModel

PACKAGES = Path(sysconfig.get_path("purelib"))
POLICY = """
scope = "acme"
[[rule]]
command = "touch allowed*"
access = "allow"
[[rule]]
command = "touch denied*"
access = "deny"
reason = "Not that one."
[[rule]]
write = "*.ok"
access = "allow"
[[rule]]
write = "*.no"
access = "deny"
"""


class Claude:
    name = "claude"

    def touch(self, file):
        return "Bash", {"command": f"touch {file}"}

    def write(self, path):
        return "Write", {"file_path": str(path), "content": "x"}

    def command(self, desk, model, prompts):
        env = {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "dummy"}
        env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
        own_allow_list = [] if prompts else ["--allowedTools", "Bash,Write"]
        return [PACKAGES / "claude_agent_sdk/_bundled/claude", "-p", "go", *own_allow_list], env


class Codex:
    name = "codex"

    def touch(self, file):
        return "exec_command", {"cmd": f"touch {file}"}

    def write(self, path):
        return "apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch\n"

    def command(self, desk, model, prompts):
        provider = f'[model_providers.x]\nname = "x"\nbase_url = "{model.url}/v1"\nwire_api = "responses"\n'
        (desk.home / ".codex/config.toml").write_text(f'model = "gpt-5.5"\nmodel_provider = "x"\n{provider}')
        flags = ["--skip-git-repo-check", "--dangerously-bypass-hook-trust", "--sandbox", "danger-full-access"]
        return [PACKAGES / "codex_cli_bin/bin/codex", "exec", *flags, "go"], {}


@pytest.fixture(params=[Claude(), Codex()], ids=lambda agent: agent.name)
def agent(request, desk):
    desk.start(POLICY)
    desk.toolgate("install", request.param.name)
    return request.param


def run(agent, desk, steps, prompts=False):
    """Gives the files in the project, and all that the model was told. By default the agent itself stops nothing."""
    with ScriptedModel(steps) as model:
        command, env = agent.command(desk, model, prompts)
        env = {**desk.env, **env}
        done = subprocess.run(
            command, cwd=desk.project, env=env, stdin=subprocess.DEVNULL, check=False, capture_output=True, timeout=120
        )
    assert not model.steps, done
    return {file.name for file in desk.project.iterdir()}, json.dumps(model.last_request)


def each_verdict(agent, suffix=""):
    return [agent.touch(name + suffix) for name in ["allowed", "denied", "unanswered"]]


def test_only_what_is_allowed_runs(agent, desk):
    writes = [agent.write(desk.project / name) for name in ["a.ok", "a.no"]]
    files, told = run(agent, desk, each_verdict(agent) + writes)
    assert files == {"allowed", "a.ok"}
    assert "Not that one." in told

    desk.toolgate("uninstall", agent.name)
    files, _ = run(agent, desk, each_verdict(agent))
    assert {"denied", "unanswered"} <= files, "without the hook they do run"


def test_with_the_server_down(agent, desk):
    def stop_first():
        desk.stop()
        return agent.touch("denied")

    files, _ = run(agent, desk, [agent.touch("allowed-before"), stop_first, *each_verdict(agent)])
    assert files == {"allowed-before", "allowed"}
    files, _ = run(agent, desk, each_verdict(agent, "-later"))
    assert files == {"allowed-before", "allowed", "allowed-later"}


def test_with_the_cache_corrupt(agent, desk):
    def corrupt_first():
        desk.stop()
        for file in (desk.home / ".local/state/toolgate").glob("*/*/*"):
            if file.is_file():
                file.write_bytes(b"\xff garbage")
        return agent.touch("denied")

    files, told = run(agent, desk, [agent.touch("allowed-before"), corrupt_first, *each_verdict(agent)])
    assert files == {"allowed-before"}
    assert "Toolgate refused" in told


def test_an_allow_by_rule_removes_claudes_prompt_and_auto_mode_leaves_it(desk):
    desk.start(POLICY + "[settings]\nauto_mode = true\n")
    desk.toolgate("install", "claude")
    assert run(Claude(), desk, each_verdict(Claude()), prompts=True)[0] == {"allowed"}
    assert run(Claude(), desk, each_verdict(Claude()))[0] == {"allowed", "unanswered"}


def test_codex_retries_once_approved(desk):
    desk.start(POLICY)
    desk.toolgate("install", "codex")

    def approve_first():
        assert not (desk.project / "held").exists()
        [request] = json.loads(desk.toolgate("approvals", "--json"))
        desk.toolgate("approvals", "approve", request["id"])
        return Codex().touch("held")

    files, told = run(Codex(), desk, [Codex().touch("held"), approve_first])
    assert files == {"held"}
    assert f"{desk.url}/approvals/" in told
