"""Containers, and a client for the servers in them."""

import http.client
import json
import os
import subprocess
import time
import uuid
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLGATE = Path(os.environ["TOOLGATE_BIN"]) / "toolgate"


def run(*command, **options):
    done = subprocess.run(command, check=False, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    return done.stdout.strip()


def docker(*arguments):
    return run("docker", *arguments)


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while True:
        try:
            if found := condition():
                return found
        except (OSError, http.client.HTTPException):
            pass
        assert time.monotonic() < deadline
        time.sleep(0.1)


def shell(line):
    return {"tool": "run_command", "arguments": {"command": line}}


class Client:
    """One connection."""

    def __init__(self, address, **options):
        self.address = address
        self.connection = http.client.HTTPConnection(*address, timeout=60, **options)

    def send(self, route, token=None, body=None, headers=None):
        headers = {**(headers or {}), **({"authorization": f"Bearer {token}"} if token else {})}
        data = json.dumps(body).encode() if isinstance(body, dict | list) else body
        try:
            self.connection.request("GET" if body is None else "POST", route, data, headers)
            response = self.connection.getresponse()
            text = response.read().decode()
        except Exception:
            self.connection.close()
            raise
        self.headers = response.headers
        is_json = response.headers.get("content-type", "").endswith(("/json", "+json"))
        return response.status, json.loads(text) if is_json else text

    def mutate(self, token, name, given, fields=""):
        query = f"mutation {{ {name}(input: {{ {given} }}) {{ errors {fields} }} }}"
        _, reply = self.send("/graphql", token, {"query": query})
        assert "errors" not in reply and reply["data"][name]["errors"] == [], reply
        return reply["data"][name]

    def decide(self, agent, call):
        status, reply = self.send(agent.decisions, agent.token, call)
        assert status == 200, reply
        return reply


class Agent:
    """A member's session in a new group that allows `ls` and denies `git push`."""

    def __init__(self, client, admin):
        self.name = f"t{uuid.uuid4().hex[:12]}"
        self.group, self.user = f'fullPath: "{self.name}"', f'username: "{self.name}"'
        client.mutate(admin, "createGroup", self.group)
        client.mutate(admin, "createUser", self.user)
        client.mutate(admin, "setMember", f"{self.group}, {self.user}, role: MEMBER")
        for rule in ['command: "ls", access: ALLOW', 'command: "git push", access: DENY']:
            client.mutate(admin, "setRule", f"{self.group}, rule: {{ {rule} }}")
        self.token = client.mutate(admin, "createToken", f'{self.user}, name: "a", kind: AGENT', "token")["token"]
        self.session = client.send("/v1/sessions", self.token, {"scope": self.name})[1]
        self.decisions = f"/v1/sessions/{self.session['id']}/decisions"


def audit_log(address, admin, folder):
    """The records of an export that verifies."""
    environment = {"HOME": str(folder), "TOOLGATE_URL": "http://{}:{}".format(*address), "TOOLGATE_TOKEN": admin}
    export = run(TOOLGATE, "audit", "export", env={**environment, "TOOLGATE_ALLOW_HTTP": "1"})
    run(TOOLGATE, "audit", "verify", "-", input=export)
    return [line["record"] for line in map(json.loads, export.split("\n")) if "record" in line]
