"""Two replicas and PostgreSQL, under faults."""

import http.client
import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import Agent, Client, audit_log, docker, shell, wait_for


def test_replicas_that_start_together_share_one_schema_admin_and_key(cluster):
    assert (
        docker("inspect", "-f", "{{.RestartCount}} {{.Config.User}}", *cluster.replicas).split("\n")
        == ["0 65532:65532"] * 2
    )
    assert cluster.sql("SELECT count(*) FROM tokens") == "1"
    first, second = (client.send("/.well-known/jwks.json")[1] for client in cluster.clients())
    assert first == second


def test_no_stale_allow_over_ten_thousand_edits(cluster):
    clients = cluster.clients()
    agent = Agent(clients[0], cluster.admin)

    def rule(access):
        return "setRule", f'{agent.group}, rule: {{ command: "ls", access: {access} }}'

    def setting(value):
        return "updateGovernanceSettings", f"{agent.group}, toolApproval: {value}"

    member = f"{agent.group}, {agent.user}"
    steps = [
        (rule("DENY"), "ls", "deny"),
        (rule("ALLOW"), "ls", "allow"),
        (setting("DEFAULT_OFF"), "make", "allow"),
        (setting("DEFAULT_ON"), "make", "ask"),
        (("setMember", f"{member}, role: AUDITOR"), "ls", 404),
        (("setMember", f"{member}, role: MEMBER"), "ls", "allow"),
    ]
    for number in range(10_002):
        edit, line, expected = steps[number % len(steps)]
        # Five does not divide six, so each step is tried in each direction.
        writer, reader = clients if number % 5 < 2 else reversed(clients)
        writer.mutate(cluster.admin, *edit)
        status, reply = reader.send(agent.decisions, agent.token, shell(line))
        assert reply.get("verdict", status) == expected, (number, reply)


def test_a_token_works_and_stops_working_on_the_other_replica_at_once(cluster):
    first, second = cluster.clients()
    agent = Agent(first, cluster.admin)
    for _ in range(15):
        made = first.mutate(cluster.admin, "createToken", f'{agent.user}, name: "b", kind: AGENT', "id token")
        assert second.send(agent.decisions, made["token"], shell("ls"))[1]["verdict"] == "allow"
        first.mutate(cluster.admin, "revokeToken", f'id: "{made["id"]}"')
        assert second.send(agent.decisions, made["token"], shell("ls"))[0] == 401


@pytest.mark.parametrize("victims", ["replicas", "database"])
def test_every_answer_given_before_a_kill_has_its_receipt(cluster, victims, tmp_path):
    clients = cluster.clients()
    agent, answers, is_over = Agent(clients[0], cluster.admin), [], []

    def load(number):
        client, deadline = Client(clients[number % 2].address), time.monotonic() + 60
        while not is_over and time.monotonic() < deadline:
            try:
                answers.append(client.decide(agent, shell("ls" if number % 4 else "git push")))
            except (OSError, http.client.HTTPException):
                return

    doomed = cluster.replicas if victims == "replicas" else [cluster.database]
    with ThreadPoolExecutor(16) as pool:
        done = pool.map(load, range(16))
        wait_for(lambda: len(answers) > 3000)
        docker("kill", "--signal", str(signal.SIGKILL.value), *doomed)
        is_over.append(True)
        list(done)
    docker("start", *doomed)

    stored = {
        it.get("id"): it.get("verdict") for it in audit_log(cluster.clients()[0].address, cluster.admin, tmp_path)
    }
    for answer in answers:
        if answer["receipt"] or victims == "replicas":
            assert stored[answer["receipt"]] == answer["verdict"]
        else:
            assert answer["verdict"] != "allow"


@pytest.mark.parametrize("fault", ["paused", "cut off", "restarted"])
def test_without_the_database_denies_hold_and_nothing_is_allowed(cluster, fault):
    clients = cluster.clients()
    agent = Agent(clients[0], cluster.admin)
    began = docker("inspect", "-f", "{{.State.StartedAt}}", *cluster.replicas)
    assert [client.decide(agent, shell("ls"))["verdict"] for client in clients] == ["allow"] * 2
    start, end = {
        "paused": (["pause"], ["unpause"]),
        "cut off": (
            ["network", "disconnect", cluster.network],
            ["network", "connect", "--alias", "database", cluster.network],
        ),
        "restarted": (["stop"], ["start"]),
    }[fault]

    def ask(number):
        client, times = Client(clients[number % 2].address), []
        for route, body in [(agent.decisions, shell(it)) for it in ["ls", "git push"]] + [
            ("/v1/sessions", {"scope": agent.name})
        ]:
            started = time.monotonic()
            times.append((client.send(route, agent.token, body)[1], time.monotonic() - started))
        (allowed, denied, session), seconds = zip(*times, strict=True)
        assert (allowed["verdict"], allowed["basis"], allowed["receipt"]) == ("ask", "degraded", None)
        assert denied["verdict"] == "deny"
        assert [session["policy"][key] for key in ["status", "allow", "promote"]] == ["degraded", [], []]
        assert client.send("/readyz")[0] == 503
        return max(seconds)

    docker(*start, cluster.database)
    try:
        with ThreadPoolExecutor(24) as pool:
            assert max(pool.map(ask, range(24))) < 2
    finally:
        docker(*end, cluster.database)
    for client in clients:
        wait_for(lambda client=client: client.decide(agent, shell("ls"))["verdict"] == "allow", seconds=20)
    assert docker("inspect", "-f", "{{.State.StartedAt}}", *cluster.replicas) == began


def test_both_replicas_take_up_a_rotation_and_the_log_still_verifies(cluster, tmp_path):
    clients = cluster.clients()
    agent = Agent(clients[0], cluster.admin)
    made = json.loads(docker("exec", cluster.replicas[1], "toolgate", "rotate-key", "--delay", "0", "--json"))
    for client in clients:
        old = agent.session["token"].split(".")[0]
        wait_for(
            lambda it=client, old=old: (
                not it.send("/v1/sessions", agent.token, {"scope": agent.name})[1]["token"].startswith(old)
            )
        )
        new, _ = client.send("/.well-known/jwks.json")[1]["keys"]
        assert new["kid"] == made["kid"]
    receipt = clients[1].decide(agent, shell("ls"))["receipt"]
    assert audit_log(clients[0].address, cluster.admin, tmp_path)[-1]["id"] == receipt
