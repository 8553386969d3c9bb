"""What is queued as a cluster changes. Times are seconds, and the stuck rule's defaults hold: 600, 120 and 1800."""

import json

import pytest

from tests.record.watching import API, MAINTENANCE, Watched, at, replica, web
from tests.support.objects import deployment, node
from whypod.errors import InvalidInputError
from whypod.fleet import Fleet, WorkloadView
from whypod.notify.notifier import Notifier
from whypod.settings import Settings
from whypod.store import Store

TAINTS = ["no_execute_taint", "uncatalogued_taint"]
CHAT = {"chat": {"type": "slack", "url": "http://127.0.0.1/unused"}}


class Rule:
    """Each look is by a notifier that has just started, as after a restart or on another replica."""

    def __init__(self, cluster, settings=None, **rule):
        self.cluster, self.outbox = cluster, cluster.store.outbox()
        rules = {"team": {"destinations": ["chat"], **rule}}
        self.settings = Settings(**settings or {}, notifications={"destinations": CHAT, "rules": rules})

    def notifier(self, moment):
        return Notifier(Fleet(self.cluster.store, self.settings, lambda: at(moment)), self.outbox, "team")

    def notices(self, moment, commit=True):
        if commit:
            self.cluster.commit(moment)
        self.notifier(moment).advance()
        found = []
        while letter := self.outbox.claim("chat", at(moment), 0):
            self.outbox.remove(letter)
            found.append(json.loads(letter.body))
        return found

    def headlines(self, moment, commit=True):
        return [notice["lines"][0]["text"] for notice in self.notices(moment, commit)]

    def types(self, moment, commit=True):
        return [notice["type"] for notice in self.notices(moment, commit)]


@pytest.fixture
def prod(tmp_path):
    with Store.open(f"sqlite:///{tmp_path}/whypod.db") as store, store.writer("prod", interval=30_000) as writer:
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
