import json
import os
import subprocess
import urllib.request
from pathlib import Path

import pytest

BIN = Path(os.environ["TOOLGATE_BIN"])


class Desk:
    """A server, and a throwaway home that is logged in to it."""

    def __init__(self, folder):
        self.data, self.home = folder / "data", folder / "home"
        self.project = self.home / "project"
        self.project.mkdir(parents=True)
        self.env = {"HOME": str(self.home), "PATH": "/usr/bin:/bin"}
        self.server = None

    def start(self, policy, *arguments):
        file = self.data.with_name("policy.toml")
        file.write_text(policy)
        command = [BIN / "toolgate", "serve", "--listen", "127.0.0.1:0", "--data-dir", self.data, "--policy", file]
        self.server = subprocess.Popen([*command, *arguments], env={}, stdout=subprocess.PIPE, text=True)
        self.url = self.server.stdout.readline().split()[-1]
        self.admin = (self.data / "admin-token").read_text().strip()
        self.toolgate("login", "--url", self.url, "--scope", "acme")

    def stop(self):
        if self.server:
            self.server.kill()
            self.server.communicate()
            self.server = None

    def toolgate(self, *arguments):
        env = {**self.env, "TOOLGATE_TOKEN": self.admin}
        done = subprocess.run(
            [BIN / "toolgate", *arguments], env=env, capture_output=True, text=True, check=False, timeout=60
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def graphql(self, query):
        body, headers = json.dumps({"query": query}).encode(), {"authorization": f"Bearer {self.admin}"}
        with urllib.request.urlopen(urllib.request.Request(f"{self.url}/graphql", body, headers)) as reply:
            answer = json.load(reply)
        assert "errors" not in answer, answer
        return next(iter(answer["data"].values()))


@pytest.fixture
def desk(tmp_path):
    desk = Desk(tmp_path)
    yield desk
    desk.stop()
