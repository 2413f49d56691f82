"""Databases, brokers and folders as operators really have them."""

import os
import shutil
import sqlite3
import subprocess

import kombu.exceptions
import pytest
import sqlalchemy as sa
from typer.testing import CliRunner

from app.cli import cli
from app.infra.database import Database
from app.infra.migrations import migrate
from app.infra.settings import Settings
from app.jobs.queue import celery_app
from app.keys import store
from tests.support.stack import Stack, free_port, missing_programs, require_programs, wait_until


def refusal(*arguments):
    result = CliRunner().invoke(cli, map(str, arguments))
    assert result.exit_code == 1 and len(result.output.splitlines()) == 1, result.output
    return result.output


def test_a_key_is_not_made_where_there_is_no_service(tmp_path):
    assert "no service in" in refusal("keys", "create", "--data-dir", tmp_path / "elsewhere")
    assert not any(tmp_path.iterdir())


def test_an_old_sqlite_and_a_truncated_file_take_one_line(tmp_path, monkeypatch):
    migrate(database := Database(Settings(data_dir=tmp_path)))
    database.engine.dispose()
    os.truncate(tmp_path / "tailgauge.db", 20_000)
    assert "tailgauge.db: database disk image" in refusal("migrate", "--data-dir", tmp_path)
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    assert "3.35" in refusal("migrate", "--data-dir", tmp_path)


@pytest.fixture
def bare():
    """A stack whose servers the test starts."""
    programs = [name for name in ("pgbouncer", "openssl") if not shutil.which(name)]
    require_programs(missing_programs() + programs)
    yield (stack := Stack("celery"))
    stack.__exit__()


def test_sql_ascii_behind_a_transaction_pooler_that_closes_idle_sessions(bare):
    bare.start_postgres("SQL_ASCII")
    port, config = free_port(), bare.folder / "pgbouncer.ini"
    (bare.folder / "users").write_text('"tailgauge" ""')
    config.write_text(
        f"[databases]\npostgres = host=127.0.0.1 port={bare.postgres_port}\n[pgbouncer]\n"
        f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = trust\n"
        "auth_file = users\npool_mode = transaction\ndefault_pool_size = 1\n"
    )

    def start_pooler():
        user = "nobody" if os.geteuid() == 0 else None
        bare.start("pooler", ["pgbouncer", config], cwd=bare.folder, user=user)
        wait_until(
            lambda: bare.log("pooler").count("process up") > bare.log("pooler").count("SIGTERM")
        )

    start_pooler()
    settings = Settings(database_url=f"postgresql://tailgauge@127.0.0.1:{port}/postgres")
    first, second = Database(settings), Database(settings)
    migrate(first)
    for database in [first, second] * 8:
        _, key = store.create(database, "北京", "default", [store.Scope.READ])
        assert store.look_up(database, key).scopes == ["read"]
    with first.read() as connection:
        assert connection.scalar(sa.text("SHOW idle_in_transaction_session_timeout")) == "0"
    bare.stop("pooler")
    start_pooler()
    assert {key.name for key in store.list_all(second)} == {"北京"}


def test_rediss_checks_the_certificate_and_its_name(bare):
    key, certificate = bare.folder / "key.pem", bare.folder / "certificate.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=x"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*make.split(), *names], check=True, capture_output=True)
    serve = f"--port 0 --tls-port {bare.redis_port} --bind 127.0.0.1 --tls-auth-clients no"
    files = ["--tls-cert-file", certificate, "--tls-key-file", key]
    bare.start("redis", ["redis-server", *serve.split(), *files], cwd=bare.folder)
    wait_until(lambda: "Ready to accept" in bare.log("redis"))

    def connect(host, query=""):
        app = celery_app(Settings(redis_url=f"rediss://{host}:{bare.redis_port}/0{query}"))
        with app.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)

    connect("127.0.0.1", trusted := f"?ssl_ca_certs={certificate}")
    for host, query in (("127.0.0.1", ""), ("localhost", trusted)):
        with pytest.raises(kombu.exceptions.OperationalError, match="certificate verify failed"):
            connect(host, query)
