import json
import os
import pty
import subprocess
from contextlib import suppress

import pytest
from click.testing import CliRunner

from tests.cases.loading import case_file
from tests.support.objects import node
from tests.support.service import WHYPOD
from whypod.cli import main
from whypod.cli.commands.import_ import import_
from whypod.store.db.database import default_database_url
from whypod.store.store import Store

CASE = str(case_file("lookalike-taint-key"))


def whypod_import(*arguments, **options):
    return CliRunner().invoke(main, ["import", "--cluster=lab", *arguments], catch_exceptions=False, **options)


def stored():
    with Store.open(default_database_url()) as store:
        return [(record.name, record.sequence) for record in store.reader.clusters()]


def test_it_counts_what_changed():
    first = whypod_import(CASE, "--at=2020-03-01T10:30:00+01:00")
    again = whypod_import(CASE, "--at=2020-03-02T00:00:00Z")
    nodes_only = whypod_import("-", input=json.dumps(node("other")))

    assert first.stdout.splitlines() == [
        "Stored a snapshot of lab as of 2020-03-01T09:30:00.000Z.",
        "  Node  1 added",
        "  Pod   1 added",
    ]
    assert again.stdout.endswith("Nothing changed.\n")
    assert nodes_only.stdout.splitlines()[1:] == ["  Node  1 added, 1 removed"]


@pytest.mark.parametrize(
    ("at", "complaint"),
    [
        ("2020-03-01T00:00:00Z", "Give a later time"),
        ("2999-01-01T00:00:00Z", "in the future"),
        ("lately", "'lately' is not a time"),
    ],
)
def test_bad_time_is_refused(at, complaint):
    whypod_import(CASE, "--at=2020-03-01T00:00:00Z")
    result = whypod_import(CASE, f"--at={at}")

    assert result.exit_code == 1
    assert complaint in result.stderr
    assert stored() == [("lab", 1)]


def test_a_time_is_read_as_in_every_other_command(monkeypatch):
    monkeypatch.setattr("whypod.core.clock.now", lambda: 1_600_000_000_000)  # 2020-09-13T12:26:40Z
    for typed, meant in [("7d", "2020-09-06T12:26:40"), ("yesterday", "2020-09-12T00:00:00")]:
        assert f"as of {meant}.000Z" in whypod_import(CASE, f"--at={typed}").stdout


def test_one_bad_file_stores_nothing(tmp_path):
    bad = tmp_path / "bad.json"
    bad.write_text(json.dumps(node("worker", cpu="plenty")))
    result = whypod_import(CASE, str(bad))

    assert result.exit_code == 1
    assert all(part in result.stderr for part in ("bad.json", "worker", "plenty"))
    assert stored() == []


@pytest.mark.slow
def test_progress_bar_shows_only_on_a_terminal():
    screen, terminal = pty.openpty()
    command = [WHYPOD, "import", CASE, "--cluster=lab"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as run:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # On Linux, that is how a closed terminal ends.
            while chunk := os.read(screen, 4096):
                shown += chunk
        os.close(screen)
        assert run.stdout.read().startswith(b"Stored a snapshot")

    assert b"Reading" in shown
    assert b"Storing" in shown
    assert whypod_import(CASE).stderr == ""


def test_a_cluster_name_that_is_not_text_is_refused():
    result = CliRunner().invoke(import_, ["-", "--cluster", "prod\udcff"])

    assert (result.exit_code, "cannot be printed" in result.stderr) == (2, True)
