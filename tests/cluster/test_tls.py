import os
import subprocess

import trustme
from support import TOOLGATE, docker, run, wait_for


def test_clients_reach_the_server_over_tls_and_only_if_they_trust_it(tmp_path):
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(tmp_path / "ca")
    issued.cert_chain_pems[0].write_to_path(tmp_path / "cert")
    issued.private_key_pem.write_to_path(tmp_path / "key")
    authority.issue_cert("other").private_key_pem.write_to_path(tmp_path / "other")
    serve = [
        TOOLGATE,
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--data-dir",
        tmp_path,
        "--tls-cert",
        tmp_path / "cert",
        "--tls-key",
    ]
    refused = subprocess.run([*serve, tmp_path / "other"], check=False, capture_output=True, text=True, timeout=30)
    assert "must be the key of the first certificate" in refused.stderr

    with subprocess.Popen([*serve, tmp_path / "key"], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            given = {
                "HOME": str(tmp_path),
                "TOOLGATE_URL": url,
                "TOOLGATE_TOKEN": (tmp_path / "admin-token").read_text(),
            }
            assert url.startswith("https://")
            assert '"kid"' in run(TOOLGATE, "audit", "keys", env=given | {"SSL_CERT_FILE": str(tmp_path / "ca")})
            assert (
                "certificate"
                in subprocess.run(
                    [TOOLGATE, "audit", "keys"], env=given, check=False, capture_output=True, text=True
                ).stderr
            )
        finally:
            server.kill()


def test_the_server_reaches_postgres_over_tls_and_only_if_it_trusts_it(cluster, tmp_path):
    authority = trustme.CA()
    issued = authority.issue_cert("database")
    for name, pem in [("server.crt", issued.cert_chain_pems[0]), ("server.key", issued.private_key_pem)]:
        docker(
            "exec",
            cluster.database,
            "sh",
            "-c",
            'umask 077; echo "$1" > /var/lib/postgresql/data/$0',
            name,
            pem.bytes().decode(),
        )
    cluster.sql("ALTER SYSTEM SET ssl = on", "SELECT pg_reload_conf()")
    wait_for(lambda: cluster.sql("SHOW ssl") == "on")

    def make_token(trusted):
        trusted.cert_pem.write_to_path(tmp_path / "ca")
        url = "postgres://toolgate:test@database/postgres?sslmode=verify-full&sslrootcert=/ca"
        options = [
            "--rm",
            "--network",
            cluster.network,
            "-v",
            f"{tmp_path}/ca:/ca:ro",
            "-e",
            f"TOOLGATE_DATABASE={url}",
        ]
        return subprocess.run(
            ["docker", "run", *options, os.environ["TOOLGATE_IMAGE"], "admin-token"],
            check=False,
            capture_output=True,
            text=True,
        )

    assert make_token(authority).stdout.startswith("tgp_")
    assert "certificate" in make_token(trustme.CA()).stderr
