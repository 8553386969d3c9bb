import threading
from contextlib import closing

import pytest
from alembic import command

from tests.store.samples import GPU, gone, listed, node, pod, put, row_counts, watched
from tests.support.polling import eventually
from tests.support.service import Client
from whypod.core.time import DAY, format_time, parse_time
from whypod.history.reports import Periods, Report, ReportQuery
from whypod.ingest import retention
from whypod.ingest.recorder.recorder import Recorder, recording_fleet
from whypod.kube.pods import WaitStatus
from whypod.settings import Settings
from whypod.store.db.database import Database
from whypod.store.db.migrate import alembic_config
from whypod.store.maintenance.operations import Maintenance, StoredPeriod
from whypod.store.store import Store

pytestmark = pytest.mark.slow

START = parse_time("2020-01-01T00:00:00Z")
NOON = DAY // 2
NOW = START + 93 * DAY + NOON
HORIZON = START + 3 * DAY
WINDOWED = ("taintHistory", "labelHistory", "timeline", "gaps", "waits", "evictions")


def write_history(store, cluster="prod", days=5):
    """Each morning a taint keeps a pod waiting."""
    with store.writer(cluster, interval=1000) as writer:
        writer.commit(listed(START, node("a"), pod("settled", node_name="a", running=True)))
        for day in range(days):
            at = START + day * DAY + 1000
            stuck = pod(f"stuck-{day}", created_at=at, status=WaitStatus("Unschedulable", "0/1 nodes"))
            end = at - 1000 + NOON
            writer.commit(watched(end, put(at, node("a", GPU)), put(at, stuck), gone(end, stuck), put(end, node("a"))))


def collect_at(store, moment, cluster="prod"):
    with store.writer(cluster, interval=1000) as writer:
        writer.commit(watched(moment))
    Recorder(store, cluster).catch_up()


def prune(store, now=NOW, **settings):
    return retention.prune_cluster(store, store.reader.cluster("prod"), Settings(**settings), now, threading.Event())


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    """No writer waits for the database here."""
    monkeypatch.setattr(retention, "_LONGEST_PAUSE_SECONDS", 0)


def figures(store):
    whole = Periods((START, NOW))
    reports = (Report.TAINTS, Report.OBSERVATION, Report.WAITS)
    rows = [row for report in reports for row in store.reader.report(ReportQuery(report, whole, ["prod"])).items]
    # Percentiles come from a histogram once they are rolled up.
    return [{name: value for name, value in row.values.items() if not name.startswith("p")} for row in rows]


@pytest.fixture
def store(sqlite_url):
    with Store.open(sqlite_url) as store:
        yield store


def test_detail_goes_and_reports_stay_until_their_own_time(database_url):
    with Store.open(database_url) as store, closing(Database(database_url)) as database:
        write_history(store)
        collect_at(store, NOW)
        before, reported = row_counts(database), figures(store)

        assert prune(store).history_since == HORIZON
        after = row_counts(database)
        assert [(before[name], after[name]) for name in ("waits", "taint_spans")] == [(5, 2), (5, 2)]
        assert 0 < after["wait_causes"] < before["wait_causes"]
        assert figures(store) == reported

        much_later = parse_time("2020-05-03T12:00:00Z")
        prune(store, much_later, rollup_months=4)
        assert store.reader.report_extents(["prod"])[0].kept_from == START
        collect_at(store, much_later)
        prune(store, much_later, rollup_months=4, detail_days=118)  # Each day that is rolled up takes time.
        assert store.reader.report_extents(["prod"])[0].kept_from == START + 2 * DAY


def test_retention_counts_back_from_the_newest_snapshot(store):
    write_history(store)
    Recorder(store, "prod").catch_up()
    last = store.load("prod").facts

    assert prune(store, NOW + 1000 * DAY) == retention.PruneResult(rows=0, history_since=START)
    assert prune(store, NOW + 1000 * DAY, detail_days=1).history_since == START + 3 * DAY
    assert store.load("prod").facts == last


def test_a_snapshot_in_the_future_prunes_no_more_than_the_present_would(store):
    write_history(store)
    collect_at(store, NOW + 40 * DAY)  # Four months before that, the history had begun.

    assert prune(store, rollup_months=4).history_since == HORIZON
    assert store.reader.report_extents(["prod"])[0].kept_from == START


def test_a_default_never_shortens_the_chosen_retention_and_a_setting_does(database_url):
    with Store.open(database_url) as store:
        write_history(store)
        collect_at(store, NOW)
        with retention.pruning_in_background(store, Settings(detail_days=92, rollup_months=24)):
            pass
    with Store.open(database_url) as store:
        assert prune(store).history_since == START + DAY
        assert prune(store, detail_days=90).history_since == HORIZON
        assert retention.settle_retention(store, Settings()) == retention.Retention(90, 24)


@pytest.mark.parametrize("was_pruned", [False, True])
def test_an_upgraded_database_keeps_the_span_that_it_holds(database_url, was_pruned, monkeypatch):
    monkeypatch.setattr(Maintenance, "summarize", lambda *_: ())  # It deletes nothing, and would sum 517 days.
    newest = parse_time("2021-06-01T12:00:00Z")
    with Store.open(database_url) as store, closing(Database(database_url)) as database:
        write_history(store)
        collect_at(store, newest)
        # 2020-01-01 is 517.5 days before the newest snapshot.
        since = prune(store, newest, detail_days=515, rollup_months=24).history_since if was_pruned else START
        assert since == START + 2 * DAY * was_pruned
        with database.write() as connection:
            command.downgrade(alembic_config(connection), "0004")
    with Store.open(database_url) as store:
        assert retention.settle_retention(store, Settings()) == retention.Retention(516 if was_pruned else 518, 18)
        assert prune(store, newest + 1000 * DAY) == retention.PruneResult(rows=0, history_since=since)
        assert store.reader.report_extents(["prod"])[0].kept_from == START


def test_a_short_history_does_not_shorten_the_default():
    held = {"detail_days": StoredPeriod(5, is_chosen=False), "rollup_months": StoredPeriod(1, is_chosen=False)}

    assert retention.retention_of(Settings(), held) == retention.Retention(90, 13)


def test_horizon_waits_for_the_recorder(store):
    write_history(store, days=2)
    assert prune(store).history_since == START

    Recorder(store, "prod").catch_up()
    with store.writer("prod", interval=1000) as writer:
        writer.commit(listed(NOW, node("b")))

    assert prune(store).history_since == START + DAY


def test_background_pruning_skips_what_is_spared_and_outlives_a_failure(store, monkeypatch):
    for name in ("broken", "dump", "prod"):
        write_history(store, name, days=2)
        collect_at(store, START + 91 * DAY, name)
    store.maintenance.spare("dump", 2**60)
    prune_cluster, finished = retention.prune_cluster, threading.Event()

    def prune_or_fail(store, record, *others):
        if record.name == "broken":
            raise RuntimeError
        pruned = prune_cluster(store, record, *others)
        if record.name == "prod":
            finished.set()
        return pruned

    monkeypatch.setattr(retention, "FIRST_PASS_SECONDS", 0)
    monkeypatch.setattr(retention, "prune_cluster", prune_or_fail)
    with retention.pruning_in_background(store, Settings()):
        assert finished.wait(60)

    assert [record.horizon for record in store.reader.clusters()] == [None, None, START + DAY]


def test_recording_and_pruning_are_left_to_the_collector_of_a_cluster(store, tmp_path, monkeypatch):
    monkeypatch.setattr(retention, "FIRST_PASS_SECONDS", 0)
    with Store.open(f"sqlite:///{tmp_path / 'whypod.db'}", clock=lambda: 2**60) as other:
        for writer, name in ((other, "a-theirs"), (store, "b-own"), (other, "c-retired")):
            write_history(writer, name, days=3)
        other.collectors.offer({"a-theirs": None, "b-own": None})

    with recording_fleet(store, [], interval=0.01):
        eventually(store.reader.recorded_until)
    assert list(store.reader.recorded_until()) == ["b-own"]

    for record in store.reader.clusters():
        Recorder(store, record.name).catch_up()
    with retention.pruning_in_background(store, Settings(detail_days=1)):
        eventually(lambda: store.reader.cluster("c-retired").horizon)
    assert [record.horizon for record in store.reader.clusters()] == [None, START + DAY, START + DAY]


def test_a_window_before_the_first_snapshot_is_empty_and_says_so(store):
    write_history(store)
    query = "query($at: DateTime) { taintHistory(filter: {until: $at}) { totalCount staleClusters } }"
    page = Client(store, NOW).query(query, at=format_time(START - 1))["taintHistory"]
    assert page == {"totalCount": 0, "staleClusters": ["prod"]}


def test_questions_outside_the_history_are_errors(store):
    write_history(store)
    write_history(store, "unpruned")
    collect_at(store, NOW)
    client = Client(store, NOW)
    questions = [
        'cluster(name: "prod", at: $at) { nodes { totalCount } }',
        "pendingPods(at: $at) { totalCount }",
        "pendingWorkloads(at: $at) { totalCount }",
        *(f"{field}(filter: {{since: $at, until: $at}}) {{ __typename }}" for field in WINDOWED),
    ]
    queries = [f"query($at: DateTime) {{ {question} }}" for question in questions]
    client.query(queries[0], at=format_time(HORIZON - 1))
    prune(store)

    assert client.query('{ cluster(name: "prod") { historySince } }')["cluster"] == {
        "historySince": format_time(HORIZON)
    }
    for query in queries:
        client.query(query, at=format_time(HORIZON))
        code, message = client.error(query, at=format_time(HORIZON - 1))
        assert code == "OUT_OF_RANGE"
        assert "begins at 2020-01-04T00:00:00.000Z, as the setting detail_days decides" in message
        assert client.error(query, at=format_time(NOW + DAY))[0] == "OUT_OF_RANGE"
        if "filter" not in query:
            assert client.error(query, at=format_time(START - 1))[0] == "OUT_OF_RANGE"
    client.query(queries[-1].replace("since: $at", 'since: "2019-01-01T00:00:00Z"'), at=format_time(HORIZON))
