"""What is queued as a cluster changes. Times are seconds, and the stuck rule's defaults hold: 600, 120 and 1800."""

import json
from contextlib import closing

import msgspec
import pytest
from alembic import command

from tests.ingest.recorder.watching import API, MAINTENANCE, Watched, at, replica, web
from tests.support.databases import new_store
from tests.support.device_taints import gpu_slice
from tests.support.objects import deployment, node, pod
from whypod.core.errors import InvalidInputError
from whypod.core.time import format_time
from whypod.fleet.fleet import Fleet
from whypod.fleet.views import WorkloadView
from whypod.notify.notifier import Notifier
from whypod.settings import Settings
from whypod.store.db.database import Database
from whypod.store.db.migrate import alembic_config
from whypod.store.db.tables import notifiers
from whypod.store.store import Store

TAINTS = ["no_execute_taint", "uncatalogued_taint"]
CHAT = {name: {"type": "slack", "url": "http://127.0.0.1/unused"} for name in ("chat", "other")}


class Rule:
    """Each look is by a notifier that has just started, as after a restart or on another replica."""

    def __init__(self, cluster, settings=None, **rule):
        self.cluster, self.outbox = cluster, cluster.store.outbox
        rules = {"team": {"destinations": ["chat"], **rule}}
        self.settings = Settings(**settings or {}, notifications={"destinations": CHAT, "rules": rules})

    def notifier(self, moment):
        return Notifier(Fleet(self.cluster.store, self.settings, lambda: at(moment)), self.outbox, "team")

    def notices(self, moment, commit=True):
        if commit:
            self.cluster.commit(moment)
        self.notifier(moment).advance()
        found = []
        while message := self.outbox.claim("chat", at(moment), 0):
            self.outbox.remove(message)
            found.append(json.loads(message.body))
        return found

    def headlines(self, moment, commit=True):
        return [notice["lines"][0]["text"] for notice in self.notices(moment, commit)]

    def types(self, moment, commit=True):
        return [notice["type"] for notice in self.notices(moment, commit)]


@pytest.fixture
def prod(tmp_path):
    with new_store(tmp_path) as store, store.writer("prod", interval=30_000) as writer:
        yield Watched(store, writer, "prod")


def begun(cluster, *objects, **rule):
    cluster.begin(*objects)
    rule = Rule(cluster, **rule)
    assert rule.notices(1) == []
    return rule


def test_a_workload_gets_one_message_and_one_for_its_recovery(prod):
    rule = begun(prod, web("web-1", MAINTENANCE), API)
    prod.put(10, *(replica(f"api-{n}", 10, refused="no") for n in range(3)))

    assert rule.notices(609) == []
    [stuck] = rule.notices(610)
    assert stuck["lines"][0]["text"].startswith("Deployment default/api in prod: 3 pods have waited up to 10 min.")
    assert MAINTENANCE in json.dumps(stuck["lines"])
    assert stuck["path"] == "/workload?cluster=prod&namespace=default&kind=Deployment&name=api"
    assert (stuck["rule"], stuck["data"]["pendingPodCount"]) == ("team", 3)
    assert rule.notices(700) == []

    prod.put(705, *(replica(f"api-{n}", 10, on="web-1") for n in range(3)))
    assert rule.notices(730) == []
    prod.put(845, replica("scaled-up", 845))
    [recovered] = rule.notices(850)
    assert [line["text"] for line in recovered["lines"]] == [
        "Deployment default/api in prod has recovered.",
        "Its pods began to wait at 12:00 UTC, and waited for 12 min.",
    ]


def test_a_recovery_says_when_the_pods_crash_on_their_node(prod):
    rule = begun(prod, API, stuck_minutes=1, recovery_minutes=0)
    prod.put(10, replica("api-1", 10))
    assert rule.types(100) == ["workload.stuck"]

    prod.put(110, replica("api-1", 10, on="web-1"), API | {"status": {"observedGeneration": 1}})
    [recovered] = rule.notices(120)
    assert recovered["lines"][-1]["text"] == "Not all its pods are up yet: 1 of 1 running, 1 not ready."


def test_a_flapping_workload_is_told_of_once_in_the_quiet_time(prod):
    rule, told = begun(prod, API, stuck_minutes=1, recovery_minutes=0), []
    for start in range(100, 2300, 200):
        prod.put(start, replica(f"api-{start}", start))
        told += [(start, kind) for kind in rule.types(start + 60)]
        prod.delete(start + 70, replica(f"api-{start}"))
        told += [(start, kind) for kind in rule.types(start + 80)]

    assert told == [(start, kind) for start in (100, 1900) for kind in ("workload.stuck", "workload.recovered")]


def test_a_rollout_that_is_stuck_too_is_no_recovery_and_a_deletion_says_so(prod):
    rule = begun(prod, API)
    prod.put(10, replica("first", 10))
    assert rule.types(610) == ["workload.stuck"]
    prod.delete(620, replica("first"))
    prod.put(620, replica("second", 620))
    assert [rule.types(moment) for moment in (625, 690, 900, 1300)] == [[]] * 4
    prod.delete(1310, replica("second"), API)
    assert rule.headlines(1320) + rule.headlines(1440) == ["Deployment default/api in prod has been deleted."]


def test_turning_a_rule_on_replays_nothing(prod):
    young = deployment("young")
    prod.begin(web(), API, young, replica("old", -5000))
    prod.put(5, web("web-1", "evacuate:NoExecute"), replica("young-1", 5, of=young))
    rule = Rule(prod, events=["stuck", "recovered", *TAINTS])

    assert rule.notices(10) == rule.notices(100) == []
    prod.delete(110, replica("old"))
    assert rule.notices(120) == rule.notices(300) == []
    assert [notice["data"]["workloadName"] for notice in rule.notices(605)] == ["young"]
    # Narrowed, it no longer sees that workload, which has not recovered for that.
    narrowed = Rule(prod, events=["stuck", "recovered", *TAINTS], namespaces=["shop"])
    assert narrowed.notices(610) == narrowed.notices(900) == []


@pytest.mark.parametrize("ahead", [7200, -7200])
def test_a_wrong_clock_loses_no_message_and_replays_none(prod, ahead):
    def headlines(moment):
        prod.commit(moment + ahead, clock_skew=ahead * 1000)
        return rule.headlines(moment + ahead, commit=False)

    old = deployment("old")
    prod.begin(web(), API, old, replica("old-1", 5, of=old))
    rule = Rule(prod, events=["stuck", *TAINTS], gather_seconds=0)
    assert headlines(1000) == []
    prod.put(1010 + ahead, replica("api-1", 1010), web("web-1", MAINTENANCE))

    [tainted] = headlines(1020)
    [stuck] = headlines(1610)
    assert MAINTENANCE in tainted
    assert stuck.startswith("Deployment default/api in prod: pod api-1 has waited 10 min.")


def test_nothing_is_concluded_about_a_stale_cluster(prod):
    rule = begun(prod, API, recovery_minutes=0)
    prod.put(10, replica("api-1", 10))
    prod.commit(610)
    assert rule.types(5000, commit=False) == []
    assert rule.types(5010) == ["workload.stuck"]
    assert rule.types(9000, commit=False) == []


@pytest.mark.parametrize(
    ("narrowing", "expected"),
    [
        ({"namespaces": ["shop"]}, ["cart"]),
        ({"namespaces": ["sh*"]}, ["cart"]),
        ({"namespaces": ["sh*"], "scope": "all"}, ["cart"]),
        ({"scope": "shop"}, ["cart"]),
        ({"clusters": ["not-yet", "prod"], "cluster_selector": "env=prod"}, ["api", "cart"]),
        ({"cluster_selector": "env=test"}, []),
        ({"clusters": ["not-yet"]}, []),
        ({"include_placed": True}, ["api", "cart", "pulling"]),
    ],
)
def test_narrowing(prod, narrowing, expected):
    cart, pulling = deployment("cart", "shop"), deployment("pulling")
    settings = {"clusters": {"prod": {"labels": {"env": "prod"}}}, "scopes": {"shop": {"namespaces": ["shop"]}}}
    rule = begun(prod, web(), API, cart, pulling, settings=settings, **narrowing)
    placed = replica("pulling-1", 10, of=pulling, on="web-1")
    placed["status"]["phase"] = "Pending"
    prod.put(10, replica("api-1", 10), replica("cart-1", 10, of=cart), placed)

    assert sorted(notice["data"]["workloadName"] for notice in rule.notices(610)) == expected


@pytest.mark.parametrize("bad", [{"scope": "nobody"}, {"cluster_selector": "a in ("}])
def test_a_bad_rule_is_named(prod, bad):
    with pytest.raises(InvalidInputError, match="Bad notification rule team"):
        Rule(prod, **bad).notifier(0)


def test_a_workload_that_cannot_be_explained_is_still_told_of(prod, monkeypatch):
    monkeypatch.setattr(WorkloadView, "explanation", lambda _: 1 / 0)
    rule = begun(prod, API)
    prod.put(10, replica("api-1", 10))

    assert rule.headlines(610) == ["Deployment default/api in prod has been stuck for 10 min."]


def test_a_burst_is_cut_short_and_summed_up(prod):
    many = [deployment(f"app-{n}") for n in range(25)]
    rule = begun(prod, *many, burst=2)
    prod.put(10, *(replica(f"pod-{n}", 10, of=each) for n, each in enumerate(many)))

    assert rule.types(610) == ["workload.stuck"] * 2
    assert rule.notices(1209) == []
    [digest] = rule.notices(1210)
    texts = [line["text"] for line in digest["lines"]]
    assert (texts[0], len(texts), texts[-1]) == ("23 more messages were held back in a burst.", 22, "And 3 more.")
    assert rule.notices(1900) == []


def test_gathered_additions_show_their_range(prod):
    rule = begun(prod, web("web-1"), web("web-2"), events=TAINTS, gather_seconds=300)
    prod.put(10, web("web-1", MAINTENANCE))
    prod.put(20, web("web-1"))
    prod.put(200, web("web-2", MAINTENANCE))
    assert rule.notices(201) == []

    [notice] = rule.notices(502)
    assert "on web-1 and web-2, first seen from 12:00 to 12:03 UTC." in notice["lines"][1]["text"]


def test_a_pool_gets_one_message_for_its_new_taints(prod):
    names = [f"web-{n}" for n in range(5)]
    rule = begun(prod, *map(web, names), node("lone"), events=TAINTS)
    prod.put(10, *(web(name, MAINTENANCE, "nvidia.com/gpu:NoSchedule") for name in names[:3]))
    assert rule.notices(11) == []
    prod.put(20, *(web(name, MAINTENANCE) for name in names[3:]), node("lone", taints=["x:PreferNoSchedule"]))
    prod.put(21, web("web-0", "node.kubernetes.io/unreachable:NoExecute"))
    assert rule.notices(25) == []

    [notice] = rule.notices(41)
    assert [line["text"] for line in notice["lines"]] == [
        f"Taints {MAINTENANCE} and node.kubernetes.io/unreachable:NoExecute were added to 5 nodes of pool web in prod.",
        f"{MAINTENANCE} on web-0, web-1, web-2 and 2 more, first seen at 12:00 UTC."
        " It is not in the catalogue of taints. It has been removed again from 1 of them.",
        "node.kubernetes.io/unreachable:NoExecute on web-0, first seen at 12:00 UTC."
        " The node has stopped reporting. It evicts the pods that do not tolerate it.",
    ]
    assert notice["path"] == "/taints?cluster=prod&pool=web"
    assert rule.headlines(55) == ["Taint x:PreferNoSchedule was added to 1 node in prod."]


@pytest.mark.parametrize(("excluded", "expected"), [([], [(100, 1), (1900, 9)]), (["drain"], [])])
def test_a_spot_pool_does_not_flood(prod, excluded, expected):
    rule, told = begun(prod, events=TAINTS, gather_seconds=0, exclude_categories=excluded), []
    for moment in range(100, 2300, 200):
        prod.put(moment - 2, web(f"spot-{moment}", "uncatalogued-from-birth:NoSchedule"))
        prod.put(moment - 1, web(f"spot-{moment}", f"aws-node-termination-handler/spot-itn={moment}:NoExecute"))
        prod.delete(moment, web(f"spot-{moment}"))
        told += [(moment, notice["data"]["taints"][0]["nodeCount"]) for notice in rule.notices(moment)]

    assert told == expected


def test_of_two_replicas_that_look_at_once_only_one_queues(store, monkeypatch):
    with store.writer("prod", interval=30_000) as writer:
        prod = Watched(store, writer, "prod")
        rule = begun(prod, web(), API, events=["stuck", *TAINTS], gather_seconds=0)
        prod.put(10, replica("api-1", 10), web("web-1", MAINTENANCE))
        prod.commit(610)
        explain = WorkloadView.explanation

        def overtaken(view):
            monkeypatch.undo()
            rule.notifier(610).advance()
            return explain(view)

        monkeypatch.setattr(WorkloadView, "explanation", overtaken)

        assert rule.types(610, commit=False) == ["taints.added", "workload.stuck"]
        assert rule.types(620) == []


def announced(prod, **rule):
    """The rule has told of default/api, which is still stuck at 610."""
    rule = begun(prod, web(), API, **rule)
    prod.put(10, replica("api-1", 10))
    assert rule.types(610) == ["workload.stuck"]
    return rule


@pytest.mark.parametrize(
    "change",
    [
        {"namespaces": ["default", "shop"]},
        {"namespaces": None},
        {"scope": "all"},
        {"stuck_minutes": 5},
        {"include_placed": True},
        {"clusters": ["prod", "staging"]},
        {"events": ["stuck", "recovered", *TAINTS]},
    ],
    ids=json.dumps,
)
def test_a_changed_rule_tells_once_of_the_recovery_of_what_it_announced(prod, change):
    old = announced(prod, namespaces=["default"])
    new = Rule(prod, **{"namespaces": ["default"], **change})
    assert new.types(620) == old.types(625) == []
    prod.put(630, replica("api-1", 10, on="web-1"))

    # Both versions run, as during a rolling update.
    assert new.types(640) + old.types(650) + new.types(760) + old.types(770) == ["workload.recovered"]


def test_a_widened_rule_misses_nothing_that_it_covered_and_replays_nothing_else(prod):
    cart, events = deployment("cart", "shop"), ["stuck", *TAINTS]
    old = begun(prod, web(), web("web-2"), API, cart, namespaces=["default"], events=events)
    prod.put(10, replica("api-1", 10), replica("cart-1", 10, of=cart))
    prod.put(590, web("web-1", MAINTENANCE))
    assert old.notices(600) == []
    prod.put(605, web("web-2", MAINTENANCE))

    taints, stuck = Rule(prod, namespaces=["default", "shop"], events=events).notices(640)
    assert taints["data"]["taints"][0]["nodeNames"] == ["web-1", "web-2"]
    assert stuck["data"]["workloadName"] == "api"


def test_a_recovery_is_told_after_a_long_outage(prod):
    rule = announced(prod, recovery_minutes=0)
    prod.put(3 * 86_400, replica("api-1", 10, on="web-1"))

    assert rule.types(3 * 86_400 + 10) == ["workload.recovered"]


def test_a_destination_that_joins_a_rule_gets_no_recovery_without_its_stuck(prod):
    announced(prod)
    rule = Rule(prod, destinations=["chat", "other"], recovery_minutes=0)
    prod.put(630, replica("api-1", 10, on="web-1"))

    assert rule.types(640) == ["workload.recovered"]
    assert rule.outbox.claim("other", at(640), 0) is None


def test_in_a_burst_a_recovery_is_sent_or_counted_as_its_stuck_was(prod):
    many = [deployment(f"app-{n}") for n in range(5)]
    pods = [replica(f"pod-{n}", 10, of=each) for n, each in enumerate(many)]
    rule = begun(prod, *many, burst=2, recovery_minutes=0)
    prod.put(10, *pods)
    sent = [notice["data"]["workloadName"] for notice in rule.notices(610)]
    assert len(sent) == 2

    prod.delete(620, *(each for each, owner in zip(pods, many, strict=True) if owner["metadata"]["name"] in sent))
    assert [notice["data"]["workloadName"] for notice in rule.notices(630)] == sent
    assert rule.types(1210) == ["burst.held"]
    prod.delete(1220, *(each for each, owner in zip(pods, many, strict=True) if owner["metadata"]["name"] not in sent))
    assert rule.notices(1230) == []
    assert rule.headlines(1830) == ["3 more messages were held back in a burst."]


@pytest.mark.parametrize(("scope", "is_named"), [({}, False), ({"scope": "all"}, True)])
def test_a_rules_namespaces_are_its_scope_unless_it_names_a_wider_one(prod, scope, is_named):
    ports = [{"name": "main", "image": "app", "ports": [{"containerPort": 80, "hostPort": 80}]}]
    theirs, mine = pod("their-secret-pod", "theirs"), pod("my-pod", "mine")
    theirs["spec"] |= {"containers": ports, "nodeName": "web-1"}
    theirs["status"] = {"phase": "Running"}
    mine["spec"] |= {"containers": ports}
    mine["metadata"]["creationTimestamp"] = format_time(at(10))
    rule = begun(prod, web(), theirs, namespaces=["mine"], **scope)
    prod.put(10, mine)

    [notice] = rule.notices(620)
    assert ("their-secret-pod" in json.dumps(notice)) == is_named
    assert ("another namespace" in json.dumps(notice)) != is_named


def test_what_release_0_1_0_announced_is_followed_up(database_url):
    with Store.open(database_url) as store, store.writer("prod", interval=30_000) as writer:
        prod = Watched(store, writer, "prod")
        prod.begin(web(), API, replica("api-1", 0, on="web-1"))
        episode = {"phase": "told", "since": at(-900), "told_at": at(-300), "clear_since": None}
        episodes = {("prod", ("Deployment", "default", "api")): episode}
        state = {"began_at": at(-1000), "episodes": episodes, "cursor": None, "gathered": {}, "burst": {}}
        with closing(Database(database_url)) as database, database.write() as connection:
            command.downgrade(alembic_config(connection), "0006")
            row = {"rule": "team 0123456789ab", "written_at": at(-300), "state": msgspec.msgpack.encode(state)}
            connection.execute(notifiers.insert().values(row))
            command.upgrade(alembic_config(connection), "head")

        assert Rule(prod, recovery_minutes=0).types(10) == ["workload.recovered"]


def test_device_taints_are_announced_apart_from_those_of_nodes(prod):
    rule = begun(prod, web("a"), gpu_slice("a", None, None), events=["device_taint", *TAINTS])
    prod.put(10, gpu_slice("a", "xid=79:NoExecute", "warm:None"), web("a", MAINTENANCE))
    assert rule.notices(11) == []

    of_devices, of_node = sorted(rule.notices(41), key=lambda notice: notice["type"])

    assert of_devices["type"] == "device_taints.added"
    assert [line["text"] for line in of_devices["lines"]][:2] == [
        "Taints xid=79:NoExecute and warm:None were added to 2 devices of pool web in prod.",
        "xid=79:NoExecute on gpu.example.com/a/gpu-0, first seen at 12:00 UTC."
        " It is not in the catalogue of taints. It evicts the pods whose claims do not tolerate it.",
    ]
    assert [each["key"] for each in of_node["data"]["taints"]] == ["maintenance"]
