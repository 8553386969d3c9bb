import gzip

import pytest
from click.testing import CliRunner

from tests.store.spans.test_actors import T, by, watch, who, written
from tests.support.audit import lines
from whypod.cli import main
from whypod.store.store import Store

LOG = lines([by("ana", 5, T), by("ben", 5, T + 9, verb="get")]).encode()


@pytest.fixture
def store(sqlite_url):
    with Store.open(sqlite_url) as store:
        watch(store, "c", [written(T, 5, "x:NoSchedule")])
        yield store


@pytest.fixture
def run(sqlite_url):
    def run(data, cluster="c"):
        arguments = ["import-audit", "-", f"--cluster={cluster}", f"--database-url={sqlite_url}"]
        return CliRunner().invoke(main, arguments, input=data, catch_exceptions=False)

    return run


def test_what_firehose_has_compressed_again_is_read(store, run):
    result = run(gzip.compress(gzip.compress(LOG) * 2))

    assert (result.stderr, who(store)) == ("", [("ana", None)])


def test_it_reports_what_it_stored_and_what_it_skipped(store, run):
    result = run(gzip.compress(b"junk\n" * 7 + LOG * 2))

    assert (result.exit_code, who(store)) == (0, [("ana", None)])
    assert result.stdout.splitlines() == [
        "Read 4 audit events, and stored 1 write to the nodes of c.",
        "Stored already: 1.",
        "Passed over: not a finished write to a node (2).",
    ]
    assert result.stderr.splitlines() == [
        "Skipped 7 bad lines:",
        *(f"  standard input, line {number}: not valid JSON" for number in range(1, 6)),
        "  and 2 more",
    ]


def test_an_export_of_a_quiet_hour_is_no_error(store, run):
    result = run(b'{"events": [], "searchedLogStreams": []}')

    assert (result.exit_code, result.output) == (0, "Read 0 audit events, and stored 0 writes to the nodes of c.\n")


def test_a_file_that_is_cut_off_fails_but_keeps_the_rest(store, run):
    result = run(gzip.compress(LOG)[:-4])

    assert (result.exit_code != 0, who(store)) == (True, [("ana", None)])
    assert "standard input: the gzip data is cut off" in result.stderr


@pytest.mark.parametrize(
    ("data", "cluster", "message"),
    [(b'{"kind": "Node"}', "c", "The input has no audit event"), (LOG, "other", "There is no cluster named 'other'")],
)
def test_a_wrong_file_or_cluster_is_an_error(store, run, data, cluster, message):
    result = run(data, cluster)

    assert result.exit_code != 0
    assert message in result.stderr
