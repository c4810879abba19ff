import os
import shutil
import uuid

import pytest
from support import ROOT, Client, docker, run, wait_for


class Cluster:
    """What compose.yaml describes."""

    def __init__(self):
        self.project = f"toolgate-test-{uuid.uuid4().hex[:8]}"
        self.network = f"{self.project}_default"

    def compose(self, *arguments):
        program = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
        given = {"POSTGRES_PASSWORD": "test", "TOOLGATE_PORT_1": "0", "TOOLGATE_PORT_2": "0"}
        return run(*program, "-p", self.project, "-f", ROOT / "compose.yaml", *arguments, env=os.environ | given)

    def start(self):
        self.compose("up", "-d")
        self.database, *self.replicas = (self.compose("ps", "-q", it) for it in ["database", "replica-1", "replica-2"])
        self.clients()
        self.admin = docker("exec", self.replicas[0], "cat", "/data/admin-token")

    def clients(self):
        found = "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}"
        clients = [Client((docker("inspect", "-f", found, replica), 8484)) for replica in self.replicas]
        wait_for(lambda: all(client.send("/readyz")[0] == 200 for client in clients))
        return clients

    def sql(self, *statements):
        commands = [word for statement in statements for word in ["-c", statement]]
        return docker("exec", self.database, "psql", "-h", "127.0.0.1", "-U", "toolgate", "postgres", "-At", *commands)


@pytest.fixture(scope="module")
def cluster():
    cluster = Cluster()
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.compose("down", "--volumes", "--timeout", "1")


@pytest.fixture(scope="module")
def container():
    """Starts the image on this host's loopback, and gives its id, address and admin token."""
    started = []

    def start(*options):
        loopback = ["--network", "host", "-e", "TOOLGATE_LISTEN=127.0.0.1:0"]
        started.append(name := docker("run", "-d", *loopback, *options, os.environ["TOOLGATE_IMAGE"]))
        port = int(wait_for(lambda: docker("logs", name)).split("\n")[0].rsplit(":")[-1])
        return name, ("127.0.0.1", port), docker("exec", name, "cat", "/data/admin-token")

    yield start
    docker("rm", "--force", "--volumes", *started)
