"""The tutorial's commands, and the schema under a real validator."""

import json
import os
import re
import signal
import subprocess
import tomllib
from pathlib import Path

import jsonschema
import pytest
from conftest import BIN

ROOT = Path(__file__).parents[2]


def test_the_tutorial_prints_what_it_says(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```(?:\s*```text\n(.*?)```)?", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    script = "echo ==step==\n".join(commands for commands, _ in blocks)
    env, log = {"HOME": str(tmp_path), "PATH": f"{BIN}:/usr/bin:/bin"}, tmp_path / "output"
    with log.open("w") as output:
        command = ["bash", "-eo", "pipefail", "-c", script]
        shell = subprocess.Popen(command, cwd=tmp_path, env=env, stdout=output, stderr=output, start_new_session=True)
        if shell.wait(120):
            os.killpg(shell.pid, signal.SIGKILL)
            pytest.fail(log.read_text())
    for (_, expected), printed in zip(blocks, log.read_text().split("==step=="), strict=True):
        assert all(line in printed for line in expected.splitlines()), printed
    assert len(blocks) > 5


def test_the_schema_takes_our_files_and_refuses_slips():
    schema = json.loads((ROOT / "docs/policy.schema.json").read_text())
    files = [*ROOT.glob("examples/*.toml"), *ROOT.glob("crates/policy-file/presets/*.toml")]
    for file in files:
        jsonschema.validate(tomllib.loads(file.read_text()), schema)
    assert files
    for rule in [{"tool": "grep"}, {"tool": "grep", "access": "yes"}, {"tool": "a", "url": "b", "access": "ask"}]:
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate({"scope": "acme", "rule": [rule]}, schema)
