"""Ten times each limit, against a server with capped memory that must go on serving another client."""

import contextlib
import json
import resource
import select
import socket
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import Agent, Client, audit_log, docker, shell, wait_for

MIB = 1 << 20
CAP = 384 * MIB


@pytest.fixture(scope="module")
def capped(container):
    name, address, admin = container("--memory", str(CAP), "-e", "TOOLGATE_RATE_LIMIT=100")
    client = Client(address)
    return SimpleNamespace(
        name=name, address=address, admin=admin, agent=Agent(client, admin), other=Agent(client, admin)
    )


@pytest.fixture
def server(capped):
    stop = threading.Event()

    def work():
        while True:
            client = Client(capped.address, source_address=("127.0.0.2", 0))
            assert client.decide(capped.other, shell("ls"))["verdict"] == "allow"
            if stop.wait(0.05):
                return

    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(work)
        yield capped
        stop.set()
        other.result()
    status = Path(f"/proc/{docker('inspect', '-f', '{{.State.Pid}}', capped.name)}/status").read_text()
    assert int(status.split("VmHWM:")[1].split()[0]) * 1024 < CAP


def head(route, token, *headers):
    return "\r\n".join(
        [f"POST {route} HTTP/1.1", "host: x", f"authorization: Bearer {token}", *headers, "", ""]
    ).encode()


def status_of(address, pieces):
    """Sends until the server answers."""
    with socket.create_connection(address, timeout=45) as stream:
        with contextlib.suppress(ConnectionError):
            for piece in pieces:
                if select.select([stream], [], [], 0)[0]:
                    break
                stream.sendall(piece)
        return int(stream.recv(12)[9:])


def test_headers(server):
    for headers in [["x: " + "a" * 320 * 1024], [f"x{n}: a" for n in range(1000)]]:
        assert status_of(server.address, [head("/graphql", server.admin, *headers)]) == 431


def test_bodies_whether_or_not_they_state_their_length(server):
    agent = server.agent
    for route, token, limit in [
        ("/v1/sessions", agent.token, 64 << 10),
        ("/sign-in", "", 64 << 10),
        ("/graphql", server.admin, MIB),
        (agent.decisions, agent.token, 8 * MIB),
        ("/v1/policy/plan", server.admin, 64 * MIB),
    ]:
        assert status_of(server.address, [head(route, token, f"content-length: {limit * 10}")]) == 413
        chunks = [b"8000\r\n" + b" " * 0x8000 + b"\r\n"] * (limit * 10 // 0x8000)
        assert status_of(server.address, [head(route, token, "transfer-encoding: chunked"), *chunks]) == 413


def test_many_large_bodies_at_once(server):
    start = head(server.agent.decisions, server.agent.token, f"content-length: {8 * MIB}")
    with contextlib.ExitStack() as stack:
        streams = []
        for _ in range(160):
            streams.append(stream := stack.enter_context(socket.create_connection(server.address)))
            with contextlib.suppress(ConnectionError):
                stream.sendall(start + b" " * (8 * MIB - 1))
            time.sleep(0.01)
        refused = select.select(streams, [], [], 0)[0]
        assert len(refused) >= 140
        assert {stream.recv(12) for stream in refused} == {b"HTTP/1.1 503"}


def test_what_a_body_holds(server):
    client, agent = Client(server.address), server.agent

    client.mutate(server.admin, "setRule", f'{agent.group}, rule: {{ read: "./", access: ALLOW }}')

    def plan(text):
        return "/v1/policy/plan", server.admin, {"files": [{"name": "p", "text": text}]}

    def denying(count):
        return plan('scope = "x"\n[[rule]]\naccess = "deny"\ncommand = ' + json.dumps([f"c{n}" for n in range(count)]))

    def mutation(name, given):
        return "/graphql", server.admin, {"query": f"mutation {{ {name}(input: {{ {given} }}) {{ errors }} }}"}

    flags = json.dumps([f"--f{n}" for n in range(2560)])
    receipt = {"id": agent.session["id"], "session": agent.session["id"], "at": "2027-01-01T00:00:00Z", "revision": 1}
    receipt |= {"username": "u", "scope": "s", "tool": "t", "verdict": "ask", "basis": "rule"}
    receipt |= {"details": {"surface": "local", "mode": "build", "digest": "0" * 64}}
    tools = ", ".join(['{ toolId: "grep", webAccess: DENY }'] * 1000)
    for request, cause in [
        ((agent.decisions, agent.token, b'{"tool":"x","arguments":' + b"[" * 1280), "recursion"),
        ((agent.decisions, agent.token, {"tool": "x" * 2550}), "255"),
        ((agent.decisions, agent.token, shell("$(" * 320 + ")" * 320)), "nested too deeply"),
        ((agent.decisions, agent.token, shell("a " * 500_000)), "too large"),
        ((agent.decisions, agent.token, shell("a {" + "b," * 2560 + "}")), "too large"),
        (
            (agent.decisions.replace("decisions", "mcp-tools"), agent.token, {"server": "s", "tools": [{}] * 1000}),
            "100",
        ),
        (("/v1/sessions", agent.token, {"scope": "a/" * 200}), "20 deep"),
        (("/v1/sessions", agent.token, {"scope": "a" * 20_480}), "2048"),
        (("/graphql", server.admin, {"query": "{ a " * 480}), "too deep"),
        ((agent.decisions, agent.token, {"tool": "read_files", "arguments": {"file_paths": ["a"] * 100_000}}), "shape"),
        ((agent.decisions, agent.token, {"tool": "read_file", "arguments": {"file_path": "a" * 40_960}}), "not a path"),
        (
            mutation("createToken", f'{agent.user}, name: "a", kind: AGENT, expiresAt: "2999-01-01T00:00:00Z"'),
            "within a year",
        ),
        (mutation("bulkUpdateAiToolRules", f"{agent.group}, toolRules: [{tools}]"), "100"),
        (mutation("setRule", f'{agent.group}, rule: {{ command: "{"a" * 2560}", access: DENY }}'), "256"),
        (
            mutation("setRule", f'{agent.group}, rule: {{ command: "a", access: DENY, reason: "{"a" * 10_000}" }}'),
            "1000",
        ),
        (
            mutation(
                "setRule",
                f"personal: true, rule: {{ command: {json.dumps([f'c{n}' for n in range(10_000)])}, access: DENY }}",
            ),
            "1000 rules",
        ),
        (mutation("setRule", f'{agent.group}, rule: {{ command: "a", access: ALLOW, flags: {flags} }}'), "256"),
        (("/graphql", server.admin, {"query": "{" + " a" * 200_000 + "}"}), "too complex"),
        ((agent.decisions.replace("decisions", "receipts"), agent.token, [receipt] * 5000), "500"),
        (plan('scope = "x"\nmcp_tools = ' + json.dumps([f"mcp__a__t{n}" for n in range(50_000)])), "5000"),
        (denying(2_500_000), "2000000 keys and values"),
        (denying(250_001), "250000 rules"),
        (plan("a = [" + "1," * 20_000_000), "2000000 keys and values"),
    ]:
        reply = client.send(*request)[1]
        assert cause in json.dumps(reply) and reply.get("verdict") != "allow", str(reply)[:500]


def test_what_accumulates(container):
    _, address, admin = container(
        "--memory", str(CAP), "-e", "TOOLGATE_RATE_LIMIT=0", "-e", "TOOLGATE_DATABASE=memory:"
    )
    client = Client(address)
    agent = Agent(client, admin)
    session = f'workflowId: "{agent.session["id"]}", toolName: "run_command"'
    own = client.mutate(admin, "createToken", f'{agent.user}, name: "p", kind: PERSONAL', "token")["token"]
    for name, given, limit, held in [
        ("createToken", 'name: "t#", kind: AGENT', 1000, 2),
        ("updateDuoWorkflowToolCallApprovals", f'{session}, pattern: "make t#"', 500, 0),
    ]:
        accepted = 0
        for start in range(0, limit * 10, 100):
            each = f"m#: {name}(input: {{ {given} }}) {{ errors }}"
            fields = " ".join(each.replace("#", str(n)) for n in range(start, start + 100))
            results = client.send("/graphql", own, {"query": f"mutation {{ {fields} }}"})[1]["data"].values()
            accepted += sum(not result["errors"] for result in results)
        assert accepted == limit - held
    asked = [client.decide(agent, shell(f"x{n}") | {"request_approval": True}) for n in range(200)]
    assert sum("approval" in decision for decision in asked) == 20


def test_rates(server):
    client = Client(server.address)
    assert {client.send("/v1/identity", server.agent.token)[0] for _ in range(2000)} == {200, 429}
    assert {client.send("/v1/identity", "tgp_guess")[0] for _ in range(2000)} == {401, 429}
    assert 429 in {client.send("/sign-in", body=b"token=tgp_guess")[0] for _ in range(2000)}
    assert client.send("/v1/identity", server.admin)[0] == 200
    time.sleep(1)


def test_connections(server):
    resource.setrlimit(resource.RLIMIT_NOFILE, (8192, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    with contextlib.ExitStack() as stack:
        held = 0
        while held < 3072:
            stream = stack.enter_context(socket.create_connection(server.address))
            with contextlib.suppress(ConnectionError):
                stream.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
                held += b"200 OK" in stream.recv(1000)
        for _ in range(40_960):
            with socket.create_connection(server.address, timeout=5) as stream:
                stream.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                assert stream.recv(12) == b"HTTP/1.1 503"
    wait_for(lambda: Client(server.address).send("/healthz")[0] == 200)


def test_slow_clients(server):
    with socket.create_connection(server.address, 45) as slow, socket.create_connection(server.address, 5) as deaf:
        deaf.sendall(b"GET /openapi.json HTTP/1.1\r\n\r\n" * 2000)
        slow.sendall(b"GET /healthz HTTP/1.1\r\n")
        assert status_of(server.address, [head("/graphql", server.admin, "content-length: 9"), b"{"]) == 408
        assert slow.recv(12) in (b"", b"HTTP/1.1 408")
        time.sleep(5)
        received = 0
        with contextlib.suppress(ConnectionError):
            while piece := deaf.recv(MIB):
                received += piece.count(b"HTTP/1.1 200")
        assert received < 1900


def test_a_full_disk_allows_nothing_and_loses_nothing(container, tmp_path):
    name, address, admin = container("--tmpfs", "/data:size=8m,uid=65532")
    client = Client(address)
    agent, answers = Agent(client, admin), []
    docker("exec", name, "sh", "-c", "cat /dev/zero > /data/ballast || true")
    wait_for(lambda: answers.append(client.decide(agent, shell("ls"))) or answers[-1]["receipt"] is None)
    assert (answers[-1]["verdict"], answers[-1]["basis"]) == ("ask", "degraded")
    assert client.decide(agent, shell("git push"))["verdict"] == "deny"
    edit = f'mutation {{ setRule(input: {{ {agent.group}, rule: {{ command: "ls", access: DENY }} }}) {{ errors }} }}'
    assert "not available" in client.send("/graphql", admin, {"query": edit})[1]["errors"][0]["message"]

    docker("exec", name, "rm", "/data/ballast")
    answers.append(client.decide(agent, shell("ls")))
    assert answers[-1]["verdict"] == "allow"
    stored = {record.get("id") for record in audit_log(address, admin, tmp_path)}
    assert all(answer["receipt"] in stored for answer in answers if answer["verdict"] == "allow")
