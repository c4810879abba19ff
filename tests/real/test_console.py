"""The console in headless Chromium, with a real OpenID Connect provider."""

import json
import shutil
import socket
import subprocess
import sys
import time

import pytest
from conftest import BIN
from playwright.sync_api import expect, sync_playwright

POLICY = """
scope = "acme"
[settings]
auto_mode = true
auto_mode_locked = true
[[rule]]
tool = "web_search"
access = "deny"
[[rule]]
tool = "create_issue"
access = "ask"
[[rule]]
command = "git push"
access = "deny"
reason = "Open a merge request."
[[rule]]
command = "make deploy"
access = "ask"
"""


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        faults = []
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        yield page
        assert not faults


def visit(page, desk, path):
    page.goto(desk.url + path)
    page.get_by_label("Personal token").fill(desk.admin)
    page.keyboard.press("Enter")
    page.wait_for_url(lambda url: "/sign-in" not in url)


def save(page):
    with page.expect_navigation():
        page.get_by_role("button", name="Save changes").press("Enter")


def row(page, tool):
    return page.get_by_role("row").filter(has=page.get_by_text(tool, exact=True))


def test_what_is_inherited_is_locked(desk, page):
    desk.start(POLICY)
    desk.graphql('mutation { createGroup(input: { fullPath: "acme/team" }) { errors } }')
    visit(page, desk, "/rules?scope=acme/team&search=web_search")
    expect(row(page, "web_search").get_by_text("Blocked by acme")).to_have_count(3)
    expect(row(page, "web_search").locator("select")).to_have_count(0)

    page.goto(f"{desk.url}/rules?scope=acme/team&search=create_issue")
    choices = page.get_by_label("create_issue on local", exact=True)
    expect(choices.locator("option:checked")).to_have_text("Ask, from acme")
    expect(choices.locator("option[disabled]")).to_have_text(["Allow", "Ask unless auto"])

    page.get_by_role("link", name="Settings").click()
    expect(page.get_by_text("Locked by acme")).to_be_visible()
    expect(page.get_by_label("Developers may use auto mode")).to_be_disabled()


def test_a_default_is_not_an_explicit_ask(desk, page):
    desk.start(POLICY)
    visit(page, desk, "/rules?scope=acme&search=edit_file")
    choices, tool = page.get_by_label("edit_file on local", exact=True), row(page, "edit_file")
    save(page)
    expect(page.get_by_role("status")).to_have_text("Nothing was changed.")
    for value, shown, auto in [("ask", "Ask", "Never: always asks"), ("", "Default: ask", "May run")]:
        choices.select_option(value)
        save(page)
        expect(choices.locator("option:checked")).to_have_text(shown)
        expect(tool).to_contain_text(auto)

    tool.get_by_role("checkbox").press("Space")
    page.get_by_label("Set ticked tools to").select_option("deny")
    save(page)
    expect(tool.locator("option:checked")).to_have_text(["Deny"] * 3)


def test_verdicts_and_errors_come_as_you_type(desk, page):
    desk.start(POLICY)
    visit(page, desk, "/patterns?scope=acme")
    page.get_by_label("Try a command").fill("make deploy && git push")
    expect(page.locator(".parts li")).to_contain_text(["needs approval", "denied by the rule"])
    page.get_by_role("link", name="New rule").click()
    page.get_by_label("Patterns or names").fill("git 'log")
    expect(page.locator("#faults")).to_contain_text("quote")
    page.get_by_role("button", name="Save rule").click()
    expect(page.get_by_role("alert")).to_be_visible()
    expect(page.get_by_label("Patterns or names")).to_have_value("git 'log")


def test_an_approval_on_a_phone_lets_the_waiting_call_through_once(desk, page):
    desk.start(POLICY)
    call = {"tool_name": "Bash", "tool_input": {"command": "make deploy"}, "hook_event_name": "PreToolUse"}
    payload = json.dumps({**call, "session_id": "s", "cwd": str(desk.project), "permission_mode": "default"})

    def hook():
        command = [BIN / "toolgate-hook", "codex"]
        return subprocess.run(command, input=payload, env=desk.env, capture_output=True, text=True, check=True).stdout

    link = next(word for word in hook().replace('"', " ").split() if word.startswith(desk.url)).rstrip(".,")
    page.set_viewport_size({"width": 375, "height": 700})
    visit(page, desk, link.removeprefix(desk.url))
    expect(page.locator("pre").first).to_have_text("make deploy")
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.get_by_role("button", name="Approve once").click()
    expect(page.get_by_role("status")).to_contain_text("Approved")
    assert ["deny" in hook(), "deny" in hook()] == [False, True]


@pytest.fixture
def provider():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    users = [{"sub": name, "email": f"{name}@acme.example", "groups": [name]} for name in ("security", "sales")]
    claims = [word for user in users for word in ("--user-claims", json.dumps(user))]
    process = subprocess.Popen([sys.executable, "-m", "oidc_provider_mock", "--port", str(port), *claims])
    for _ in range(300):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                break
        time.sleep(0.1)
    yield f"http://localhost:{port}"
    process.kill()
    process.wait()


def test_single_sign_on_gives_the_roles_of_the_providers_groups(desk, page, provider):
    client = ["--oidc-issuer", provider, "--oidc-client-id", "toolgate", "--oidc-client-secret", "secret"]
    desk.start(POLICY, *client, "--oidc-role", "security=owner:acme")

    def sign_on(name):
        page.context.clear_cookies()
        page.goto(f"{desk.url}/members?scope=acme")
        page.get_by_role("link", name="Sign in with your organisation").click()
        assert "code_challenge_method=S256" in page.url
        page.get_by_role("button", name=name).click()

    sign_on("security")
    expect(page.get_by_role("row", name="security@acme.example")).to_contain_text("owner")
    sign_on("sales")
    expect(page.locator("#problem")).to_be_visible()
    assert "Members" not in page.content()

    desk.graphql('mutation { updateUser(input: { username: "security@acme.example", disabled: true }) { errors } }')
    sign_on("security")
    expect(page.locator("#problem")).to_contain_text("disabled")
