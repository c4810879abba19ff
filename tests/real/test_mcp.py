"""The proxy between the official Python client and the real mcp-server-git."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BIN
from mcp import ClientSession, StdioServerParameters, types
from mcp.client.stdio import stdio_client

POLICY = """
scope = "acme"
[[rule]]
server = "git"
access = "allow"
[[rule]]
tool = "mcp__git__git_commit"
access = "deny"
[[rule]]
tool = "mcp__git__git_create_branch"
argument = { branch_name = "release*" }
access = "deny"
[[rule]]
tool = "mcp__git__git_create_branch"
argument = { branch_name = "asked*" }
access = "ask"
"""


@pytest.mark.parametrize("era", ["initialize", "discover"])
def test_a_denied_call_has_no_effect(desk, era):
    def git(*words):
        identity = ["-c", "user.name=dev", "-c", "user.email=dev@example.com"]
        return subprocess.check_output(["git", *identity, *words], cwd=desk.project, env=desk.env, text=True).split()

    git("init", "--quiet", "--initial-branch", "main")
    git("commit", "--allow-empty", "--message", "first")
    (desk.project / "a").write_text("a")
    git("add", "a")
    desk.start(POLICY)

    async def answer(_, question):
        return types.ElicitResult(action="accept" if "asked-yes" in question.message else "decline")

    async def converse():
        server = str(Path(sys.executable).with_name("mcp-server-git"))
        words = ["mcp", "--server", "git", "--", server]
        proxy = StdioServerParameters(command=str(BIN / "toolgate"), args=words, env=desk.env, cwd=desk.project)
        async with stdio_client(proxy) as streams, ClientSession(*streams, elicitation_callback=answer) as session:
            await getattr(session, era)()

            async def is_refused(tool, **arguments):
                return (await session.call_tool(tool, {"repo_path": str(desk.project), **arguments})).is_error

            assert await is_refused("git_commit", message="unlisted")
            names = {tool.name for tool in (await session.list_tools()).tools}
            assert "git_status" in names and "git_commit" not in names
            branches = ["topic", "release-1"] + (["asked-yes", "asked-no"] if era == "initialize" else [])
            refused = [await is_refused("git_create_branch", branch_name=name) for name in branches]
            assert refused == [False, True, False, True][: len(branches)]

    asyncio.run(converse())
    assert git("log", "--format=%s") == ["first"]
    assert set(git("branch", "--format=%(refname:short)")) - {"asked-yes"} == {"main", "topic"}
    assert "mcp__git__git_commit" in desk.toolgate("tools")
