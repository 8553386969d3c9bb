from tests.store.samples import listed, node
from tests.support.databases import new_store
from tests.support.report_history import GIB, at, insert, wait
from tests.support.service import Client
from whypod.kube.taints import Taint
from whypod.store.db import tables

WINDOW = """query($since: DateTime, $until: DateTime, $month: String, $zone: String, $clusters: [String!]) {
  reports(since: $since, until: $until, month: $month, timeZone: $zone, clusters: $clusters) {
    since until rolledUpUntil notes staleClusters
  }
}"""


def test_every_report_in_its_units(client):
    found = client.query("""{ reports(clusters: ["prod"]) {
      taints(groupBy: [POOL], first: 1) {
        totalCount pageInfo { hasNextPage } items { group { pool } nodeHours additions }
      }
      flapping { items { nodeCount additions } }
      waits { items { count totalSeconds p50Seconds p95Seconds } }
      evictions(groupBy: [DAY], first: 1) { items { group { day clusterName } count } }
      usage { items { group { resource } requestedHours allocatableHours requestedShare } }
      observation { items { observedHours unobservedHours observedShare } }
    } }""")["reports"]

    assert (found["taints"]["totalCount"], found["taints"]["pageInfo"]) == (2, {"hasNextPage": True})
    assert {name: [list(item.values()) for item in page["items"]] for name, page in found.items()} == {
        "taints": [[{"pool": "gpu"}, 136, 1]],
        "flapping": [[1, 3]],
        "waits": [[5, 31 * 3600 + 30, 3600, 27 * 3600]],
        "evictions": [[{"day": "2026-03-28", "clusterName": None}, 2]],
        "usage": [[{"resource": "cpu"}, 7, 12, 7 / 12], [{"resource": "memory"}, 64 * GIB, 1024 * GIB, 1 / 16]],
        "observation": [[90, 6, 90 / 96]],
    }


def test_the_autoscalers_timestamps_make_no_rows_of_their_own(client, store, url):
    stamped = [Taint(key="ToBeDeletedByClusterAutoscaler", value=value, effect="NoSchedule") for value in ("17", "18")]
    insert(url, tables.waits, [wait(at("27 00:00"), at("27 20:00"), taint=str(taint)) for taint in stamped])
    with store.writer("lab", interval=None) as writer:
        writer.commit(listed(at("28 00:00"), *(node(f"n{taint.value}", taint) for taint in stamped)))
    found = client.query("""{
      all: reports { waits(groupBy: [TAINT], first: 1) { items { group { taint } count } } }
      lab: reports(clusters: ["lab"]) { taints(groupBy: [TAINT]) { items { group { taint } } } }
    }""")

    group = {"taint": "ToBeDeletedByClusterAutoscaler:NoSchedule"}
    assert found["all"]["waits"]["items"] == [{"group": group, "count": 2}]
    assert found["lab"]["taints"]["items"] == [{"group": group}]


def test_a_grouping_that_a_measure_lacks_is_an_error(client):
    assert client.error("{ reports { usage(groupBy: [NAMESPACE]) { totalCount } } }") == (
        "INVALID_INPUT",
        "The usage report cannot be grouped by namespace. Choose among: day, cluster, pool.",
    )


def test_cuts_and_coarse_days_are_stated(client, store):
    store.maintenance.roll_up("prod", at("29 00:00"))
    store.maintenance.drop_rollups("prod", at("28 00:00"))
    found = client.query(WINDOW, month="2026-03", zone="Europe/Berlin")["reports"]

    notes = found.pop("notes")
    assert found == {
        "since": "2026-03-28T00:00:00.000Z",
        "until": "2026-03-31T00:00:00.000Z",
        "rolledUpUntil": "2026-03-29T00:00:00.000Z",
        "staleClusters": ["edge"],
    }
    beginnings = [
        "The window was cut to begin at 2026-03-28 01:00 CET",
        "The window was cut to end now, at 2026-03-31 02:00 CEST",
        "Before 2026-03-29 01:00 CET only sums of UTC days",
        "edge is known for only the later part",
        "edge is not fully recorded yet",
        "edge is not being watched now",
    ]
    assert [note[: len(start)] for note, start in zip(notes, beginnings, strict=True)] == beginnings
    recent = client.query(WINDOW, since="2026-03-29T00:00:00Z", clusters=["prod"])["reports"]
    assert (recent["notes"], recent["rolledUpUntil"]) == ([], None)


def test_a_window_that_cannot_be_answered_is_an_error(client, store):
    store.maintenance.roll_up("prod", at("29 00:00"))
    for code, words, window in [
        ("OUT_OF_RANGE", "history begins at 2026-03-27", {"month": "2026-02"}),
        ("OUT_OF_RANGE", "history begins", {"month": "0001-01", "zone": "Asia/Tokyo"}),
        ("OUT_OF_RANGE", "in the future", {"month": "2026-04"}),
        ("OUT_OF_RANGE", "newest snapshot", {"since": "2026-03-30T01:00:00Z", "clusters": ["edge"]}),
        ("OUT_OF_RANGE", "whole UTC days", {"since": "2026-03-28T01:00:00Z", "until": "2026-03-28T05:00:00Z"}),
        ("INVALID_INPUT", "must end", {"since": "2026-03-29T00:00:00Z", "until": "2026-03-28T00:00:00Z"}),
        ("INVALID_INPUT", "either a month", {"since": "2026-03-29T00:00:00Z", "month": "2026-03"}),
        ("INVALID_INPUT", "not a month", {"month": "2026-13"}),
        ("INVALID_INPUT", "not a month", {"month": "9999-12"}),
        *(("INVALID_INPUT", "IANA", {"zone": zone}) for zone in ("Berlin", "Europe", "../x", "", "a\0", "a" * 300)),
    ]:
        found_code, message = client.error(WINDOW, **window)
        assert (found_code, words in message) == (code, True), (window, message)


def test_an_empty_database_has_no_report(tmp_path):
    with new_store(tmp_path, "empty.db") as store:
        assert Client(store).error(WINDOW)[0] == "OUT_OF_RANGE"
