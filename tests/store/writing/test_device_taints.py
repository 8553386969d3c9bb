"""The spans that ResourceSlices and DeviceTaintRules give, read back as a caller reads them."""

import pytest

from tests.ingest.recorder.watching import Watched, at, seconds, web
from tests.support.device_taints import gpu_slice, taint_rule
from tests.support.devices import CLASS, DRIVER, attribute, device, device_class, resource_slice, selectors
from tests.support.objects import taint
from tests.support.service import put
from whypod.history.spans import SpanFilter
from whypod.store.writing import batch

XID, REPAIR = "xid=79:NoSchedule", "repair:NoExecute"
IDLE_RULE = taint_rule("idle", "unused:NoSchedule", driver="other.example")


@pytest.fixture
def cluster(store):
    with store.writer("prod", interval=30_000) as writer:
        yield Watched(store, writer, "prod")


def spans(store, **wanted):
    """Each span as: the device, the taint, its rule, the four bounds and the reason for its end."""
    return sorted(
        (
            f"{each.device.pool}/{each.device.name}",
            str(each.taint),
            each.rule_name or "",
            *map(seconds, (each.last_seen_absent_at, each.first_seen_at, each.last_seen_at, each.ended_at)),
            each.end_reason and each.end_reason.name,
        )
        for each in store.reader.taint_spans(SpanFilter(devices=True, **wanted), 500).items
    )


@pytest.mark.parametrize(("version", "count"), [("v1.37.0", 1), ("v1.37.1", 0)])
def test_a_rule_without_a_selector_taints_devices_only_in_older_releases(store, version, count):
    rule = taint_rule("all", XID)
    del rule["spec"]["deviceSelector"]

    put(store, "prod", at(0), web("a"), gpu_slice("a", None), rule, version=version)

    assert len(spans(store)) == count


def test_a_drivers_taint_is_added_replaced_and_removed(cluster, store):
    cluster.begin(web("a"), gpu_slice("a", None, "old:NoSchedule"))
    cluster.commit(5)
    cluster.put(10, gpu_slice("a", XID, "old:NoSchedule", generation=2))
    cluster.put(11, gpu_slice("a", "xid=48:NoSchedule", "old:NoSchedule", generation=3))
    cluster.commit(20)
    cluster.put(25, gpu_slice("a", None, generation=4))
    cluster.commit(30)

    assert spans(store) == [
        ("a/gpu-0", "xid=48:NoSchedule", "", 5, 11, 20, 25, "REMOVED"),
        ("a/gpu-0", XID, "", 5, 10, 10, 11, "REPLACED"),
        ("a/gpu-1", "old:NoSchedule", "", None, 0, 20, 25, "DEVICE_REMOVED"),
    ]
    assert {(each.node_name, each.pool) for each in store.reader.taint_spans(SpanFilter(devices=True)).items} == {
        ("a", "web")
    }
    assert store.reader.taint_spans(SpanFilter()).items == []


def test_a_rule_taints_the_devices_that_it_selects_and_those_that_come_later(cluster, store):
    rule = taint_rule("second", REPAIR, driver=DRIVER, device="gpu-1")
    cluster.begin(web("a"), gpu_slice("a", None, None), gpu_slice("a", None, None, driver="nic.example"), IDLE_RULE)
    cluster.put(10, rule)
    cluster.put(12, web("b"), gpu_slice("b", None, None))
    cluster.commit(20)
    cluster.delete(25, rule)
    cluster.commit(30)

    assert spans(store) == [
        ("a/gpu-1", REPAIR, "second", 0, 10, 20, 25, "REMOVED"),
        ("b/gpu-1", REPAIR, "second", None, 12, 20, 25, "REMOVED"),
    ]
    assert len(spans(store, node_name="b", pool="web", driver=DRIVER, device_name="gpu-1")) == 1
    assert spans(store, driver="nic.example") == spans(store, device_name="gpu-0") == []


def test_a_rule_selects_by_class_and_by_expression_as_up_to_1_34(cluster, store):
    gpus = resource_slice("a", [device("old", product="T4"), device("new", product="H100"), device("plain")])
    by_product = taint_rule("t4", XID, deviceClassName=CLASS, selectors=selectors(f'{attribute("product")} == "T4"'))
    cluster.begin(web("a"), gpus, by_product, taint_rule("broken", REPAIR, selectors=selectors("no such (")))
    cluster.put(10, device_class())
    cluster.commit(20)

    assert [(*span[:3], span[4]) for span in spans(store)] == [("a/old", XID, "t4", 10)]


def test_a_taint_lasts_while_its_pool_is_rewritten_slice_by_slice(cluster, store):
    def half(name, generation, *taints):
        devices = [device(name, fields={"taints": [*map(taint, taints)]})]
        return resource_slice("a", devices, name=name, generation=generation, slices=2)

    cluster.begin(web("a"), half("left", 1), half("right", 1, XID))
    cluster.put(10, half("left", 2))
    cluster.commit(11)
    cluster.put(12, half("right", 2, XID))
    cluster.commit(20)

    assert spans(store) == [("a/right", XID, "", None, 0, 20, None, None)]


def test_a_device_on_the_network_has_no_node(cluster, store):
    cluster.begin(web("a"), gpu_slice(None, "slow:Later", pool="rack/1", allNodes=True))

    [span] = store.reader.taint_spans(SpanFilter(devices=True)).items
    assert (span.node_name, span.node_uid, span.pool, str(span.taint)) == ("", "", None, "slow:None")


def test_what_stands_when_a_kind_is_first_read_was_not_seen_to_be_added(cluster, store):
    cluster.begin(web("a"))
    cluster.return_from_outage(10, web("a"), gpu_slice("a", XID, None))
    cluster.return_from_outage(20, web("a"), gpu_slice("a", XID, None), taint_rule("all", REPAIR, device="gpu-1"))

    assert [span[3:5] for span in spans(store)] == [(None, 10), (None, 20)]
    assert store.reader.cluster("prod").devices_since == at(10)


def test_between_imports_the_bound_is_the_last_import_of_slices(store):
    put(store, "dump", at(0), web("a"), gpu_slice("a", None))
    put(store, "dump", at(10), web("a"))
    put(store, "dump", at(20), web("a"), gpu_slice("a", XID))

    assert [span[3:5] for span in spans(store)] == [(0, 20)]


def test_a_snapshot_that_is_staged_in_parts_gives_the_same_spans(cluster, store, monkeypatch):
    monkeypatch.setattr(batch, "ROWS_PER_TRANSACTION", 1)
    cluster.begin(web("a"), gpu_slice("a", XID))
    cluster.put(10, gpu_slice("a", None, XID), web("b"), gpu_slice("b", XID))
    cluster.commit(20)

    assert [(span[0], span[3], span[-1]) for span in spans(store)] == [
        ("a/gpu-0", None, "REMOVED"),
        ("a/gpu-1", None, None),
        ("b/gpu-0", None, None),
    ]
