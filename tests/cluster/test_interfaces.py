"""What other programs read: the OpenAPI description, the metrics and request ids."""

import re

import jsonschema
import openapi_spec_validator
import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families
from support import Agent, Client, audit_log, shell


@pytest.fixture(scope="module")
def server(container):
    _, address, admin = container()
    return Client(address), admin


def test_every_route_takes_and_gives_what_the_description_says(server, tmp_path):
    client, admin = server
    description, agent = client.send("/openapi.json")[1], Agent(client, admin)
    openapi_spec_validator.validate(description)
    untried = set(description["paths"])

    def call(path, token=None, body=None, request=""):
        untried.discard(path)
        operation = description["paths"][path]["get" if body is None else "post"]
        status, reply = client.send(path.format(id=agent.session["id"], request=request), token, body)
        assert str(status) in operation["responses"], reply
        for value, holder in [(body, operation.get("requestBody", {})), (reply, operation["responses"][str(status)])]:
            for kind in holder.get("content", {}).values():
                jsonschema.validate(value, kind["schema"] | {"components": description["components"]})
        return reply

    scope, session = {"scope": agent.name}, "/v1/sessions/{id}"
    client.mutate(admin, "updateGovernanceSettings", f"{agent.group}, recordArguments: true")
    call("/v1/sessions", agent.token, scope | {"privileges": [4, "use_git"], "bundle": True})
    call(f"{session}/turns", agent.token, {"mode": "auto"})
    call(f"{session}/decisions", agent.token, shell("git push"))
    asked = call(f"{session}/decisions", agent.token, shell("make") | {"request_approval": True})
    call(session + "/approval-requests/{request}", agent.token, request=asked["approval"]["id"])
    call(f"{session}/receipts", agent.token, [it for it in audit_log(client.address, admin, tmp_path) if "id" in it])
    call(f"{session}/mcp-tools", agent.token, {"server": "db", "tools": [{"name": "read"}]})
    files = {
        "files": [{"name": "p", "text": f'scope = "{agent.name}"\n[[rule]]\ncommand = "time make"\naccess = "allow"'}]
    }
    call("/v1/policy/replay", admin, scope | files | {"from": "2020-01-01T00:00:00Z"})
    call("/v1/policy/apply", admin, files | {"fingerprint": call("/v1/policy/plan", admin, files)["fingerprint"]})
    for action in ["export", "history", "erase"]:
        call(f"/v1/policy/{action}", admin, scope)
    for path in sorted(untried):
        call(path, admin, {"query": "{ __typename }"} if "graphql" in path else None)


def test_metrics_count_decisions_and_name_nobody(server):
    client, admin = server
    agent = Agent(client, admin)

    def read():
        text = client.send("/metrics")[1]
        assert agent.name not in text and agent.session["id"] not in text
        samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
        return {(sample.name, *sorted(sample.labels.values())): sample.value for sample in samples}

    before = read()
    client.decide(agent, shell("ls"))
    client.send(f"/{agent.name}")
    after = read()
    for key in [
        ("toolgate_decisions_total", "allow", "rule"),
        ("toolgate_http_request_duration_seconds_count", "/v1/sessions/{id}/decisions", "200"),
        ("toolgate_http_request_duration_seconds_count", "404", "none"),
    ]:
        assert after[key] == before.get(key, 0) + 1


def test_a_request_id_is_kept_only_if_it_is_plain(server):
    client, _ = server
    for given, expected in [("trace-1", "trace-1"), ('a "b"', "[0-9a-f]{32}"), ("", "[0-9a-f]{32}")]:
        client.send("/v1/identity", headers={"x-request-id": given})
        assert re.fullmatch(expected, client.headers["x-request-id"])
