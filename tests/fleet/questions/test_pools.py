"""Pools, and the taints and tolerations that match nothing, as GraphQL and REST give them."""

import json

import pytest
from click.testing import CliRunner

from tests.fleet.scope.conftest import Member
from tests.ingest.recorder.test_idle import pooled, waiting
from tests.ingest.recorder.watching import Watched, at
from tests.support.autoscalers import (
    autoscaler_status,
    karpenter_node,
    machine_node,
    machine_set,
    node_group,
    node_pool,
)
from tests.support.devices import gpus, resource_slice
from tests.support.objects import deployment, node, pod, pod_of, workload
from tests.support.service import NOW, Client, put
from whypod.cli import main
from whypod.cli.commands.import_ import run_import
from whypod.ingest.imports import ImportOptions
from whypod.settings import Settings
from whypod.store.db.tables import recorders
from whypod.store.store import Store

pytestmark = pytest.mark.slow

GPU, TEAM = "nvidia.com/gpu=present:NoSchedule", "dedicated=secretvalue:NoSchedule"
NOT_READY = "node.kubernetes.io/not-ready:NoSchedule"
SCOPES = {"shop": {"namespaces": ["shop"], "node_names": False, "taint_values": False}}


@pytest.fixture
def store(sqlite_url):
    with Store.open(sqlite_url) as opened:
        yield opened


def pools(client, fields, arguments="first: 50"):
    items = client.query(f"{{ pools({arguments}) {{ items {{ name {fields} }} }} }}")["pools"]["items"]
    return {each.pop("name"): each for each in items}


def mismatches(client, **parameters):
    return client.request("GET", "/api/v1/taint-mismatches", params=parameters).json()["items"]


def test_size_limits_taints_and_requests(store):
    put(
        store,
        "prod",
        NOW,
        node("loose"),
        karpenter_node("k1", "gpu", taints=[GPU], resources={"nvidia.com/gpu": 4}, unschedulable=True),
        pod("train", on="k1", cpu="1500m", requests={"nvidia.com/gpu": 1}),
        node_pool("gpu", taints=[GPU], limits={"cpu": "100", "nodes": "8"}, used={"cpu": "4", "nodes": "1"}),
        node_pool("empty", taints=[TEAM]),
        *(machine_set(f"worker-{zone}", 1, max_size=3) for zone in "ab"),
        *(machine_node(zone, f"worker-{zone}", labels={"pool": "worker"}) for zone in "ab"),
        pooled("w1", "web"),
        autoscaler_status(node_group("web", 1, max_size=7)),
    )
    client = Client(store)
    sizes = pools(client, "nodeCount cordonedCount maxSize gpuCount usedGpuCount")
    assert {name: list(each.values()) for name, each in sizes.items()} == {
        None: [1, 0, None, 0, 0],
        "empty": [0, 0, None, 0, 0],
        "gpu": [1, 1, 8, 4, 1],
        "web": [1, 0, 7, 0, 0],
        "worker": [2, 0, 6, 0, 0],
    }
    assert client.request("GET", "/api/v1/pools?pool=gpu&format=text").text.split("\n")[:7] == [
        "Pool gpu in prod: 1 node, 1 cordoned, at most 8, scaled by Karpenter.",
        f"  taint {GPU} on 1 of them",
        "  cpu: 1.5 of 4 cores (38%) requested",
        "  memory: 0 of 16Gi (0%) requested",
        "  nvidia.com/gpu: 1 of 4 (25%) requested",
        "  GPUs: 1 of 4 in use",
        "  limit on cpu: 4 of 100 cores (4%) provisioned",
    ]
    assert pools(client, "taints { taint { text } nodeCount }")["empty"] == {
        "taints": [{"taint": {"text": TEAM}, "nodeCount": 0}]
    }
    for path in ("pools", "pool-history"):
        assert "There is no pool 'gpus'" in client.request("GET", f"/api/v1/{path}?pool=gpus").text


def test_who_may_run_follows_selectors_and_lasting_taints(store):
    injected = deployment("injected")
    put(
        store,
        "prod",
        NOW,
        pooled("g1", "gpu", GPU, NOT_READY, cpu="1"),
        pooled("w1", "web"),
        node_pool("empty", taints=[TEAM], labels={"team": "a"}),
        deployment("plain"),
        deployment("too-large", cpu="64", tolerations=[GPU], nodeSelector={"pool": "gpu"}),
        deployment("scaled-down", replicas=0, tolerations=[TEAM], nodeSelector={"team": "a"}),
        deployment("other-team", tolerations=[TEAM], nodeSelector={"team": "b"}),
        workload("DaemonSet", "agent", tolerations=[{"operator": "Exists"}]),
        injected,
        pod("injected-1", owner=injected, on="w1", tolerations=[GPU]),
        *(pod(name, on="w1") for name in ("bare-1", "bare-2")),
    )
    found = pools(Client(store), "workloads { items { name } }")

    assert {name: [one["name"] for one in each["workloads"]["items"]] for name, each in found.items()} == {
        "empty": ["agent", "scaled-down"],
        "gpu": ["agent", "injected", "too-large"],
        "web": ["agent", "bare-1", "bare-2", "injected", "plain"],
    }


def test_mismatches_leave_out_what_comes_and_goes_or_matches_elsewhere(store):
    put(
        store,
        "prod",
        NOW,
        pooled("g1", "gpu", GPU, NOT_READY, "soft:PreferNoSchedule"),
        pooled("t1", "team", TEAM),
        pooled("u1", "used", "used:NoSchedule"),
        node_pool("empty", taints=["zero:NoSchedule"]),
        workload("DaemonSet", "agent", tolerations=[{"operator": "Exists"}]),
        workload("CronJob", "nightly", tolerations=["used:NoSchedule", "zero:NoSchedule", "abroad:NoSchedule"]),
        deployment("typo", tolerations=["dedicated=secretvalu:NoSchedule"]),
        deployment("old", tolerations=[{"key": "gone", "operator": "Exists"}]),
    )
    put(store, "edge", NOW, pooled("e1", "edge", "abroad:NoSchedule"), pod("p", on="e1"))
    client = Client(store)

    assert [
        (each["message"], [w["name"] for w in each["workloads"]["items"]])
        for each in mismatches(client, cluster="prod")
    ] == [
        (f"No workload tolerates {GPU} by its key. It is on 1 node of pool gpu.", []),
        (
            f"No workload tolerates {TEAM} by its key. It is on 1 node of pool team."
            " default/typo tolerates dedicated=secretvalu:NoSchedule instead.",
            ["typo"],
        ),
        (
            f"The toleration dedicated=secretvalu:NoSchedule matches no taint in the fleet. It nearly matches {TEAM}.",
            ["typo"],
        ),
        ("The toleration gone=* matches no taint in the fleet.", ["old"]),
    ]
    assert [each["text"] for each in mismatches(client, cluster="edge")] == ["abroad:NoSchedule"]


def test_a_page_loads_the_pods_of_only_its_own_clusters(store, monkeypatch):
    for name in ("a", "a-b", "b", "c"):
        nodes = pooled("g", "gpu", GPU), pooled("t", f"only-{name}", TEAM)
        put(store, name, NOW, *nodes, node_pool("empty"), deployment("d", tolerations=["gone:NoSchedule"]))
    client, loaded, load = Client(store), [], store.load
    monkeypatch.setattr(store, "load", lambda cluster, at: loaded.append(cluster) or load(cluster, at))

    def page(path, **parameters):
        return client.request("GET", f"/api/v1/{path}", params=parameters).json()

    assert (page("pools", first=2)["totalCount"], page("taint-mismatches", first=2)["totalCount"]) == (12, None)
    assert [each["clusterName"] for each in page("pools", pool="only-c")["items"]] == ["c"]
    assert loaded == ["a", "c"]
    for path in ("pools", "taint-mismatches"):
        pages = [page(path, first=5)]
        while pages[-1]["pageInfo"]["hasNextPage"]:
            pages.append(page(path, first=5, after=pages[-1]["pageInfo"]["endCursor"]))
        assert [item for each in pages for item in each["items"]] == page(path)["items"]
        assert page(path)["totalCount"] == 12
    assert client.query("{ taintMismatches(first: 1) { totalCount } }")["taintMismatches"]["totalCount"] == 12


def test_without_its_pods_nothing_is_called_untolerated(store, sqlite_url, tmp_path):
    dumped = pooled("g1", "gpu", GPU)
    dumped["metadata"] |= {"uid": "g1", "resourceVersion": "1"}
    (dump := tmp_path / "nodes.json").write_text(json.dumps(dumped))
    run_import(Settings(database_url=sqlite_url), [str(dump)], "prod", ImportOptions(NOW))
    answer = Client(store).request("GET", "/api/v1/taint-mismatches").json()

    assert (answer["items"], answer["staleClusters"]) == ([], ["prod"])


@pytest.fixture
def recorded(store):
    """Two teams' pods wait for an hour, and only a taint keeps them off a node with two GPUs for claims."""
    with store.writer("prod", interval=30_000) as writer:
        cluster = Watched(store, writer, "prod")
        theirs = deployment("theirs", "bank", tolerations=["other:NoSchedule", "hiddenkey:NoSchedule"])
        cluster.begin(
            pooled("secretnode", "team", TEAM),
            pooled("o1", "other", "other:NoSchedule", cpu="100m"),
            resource_slice("secretnode", gpus(2), driver="gpu.example.com"),
            theirs,
            pod_of(theirs, "theirs-1", on="o1"),
            *(waiting(f"{namespace}-pod", 0, namespace, cpu="1") for namespace in ("shop", "bank")),
        )
        cluster.record(3600)
    return store


def test_every_front_end_gives_the_idle_hours(recorded):
    client = Client(recorded, at(3600))
    figures = {"cpuHours": 4, "memoryHours": 16 * 2**30, "gpuHours": 2, "podHours": 2}
    fields = " ".join(figures)

    assert client.query(f"{{ reports {{ idle {{ items {{ {fields} }} }} }} }}")["reports"]["idle"]["items"] == [figures]
    found = pools(client, f"idle {{ items {{ {fields} }} }} usage {{ items {{ allocatableHours }} }}")
    assert found["team"]["idle"]["items"] == [figures]
    assert {"allocatableHours": 2} in found["team"]["usage"]["items"], "The two devices, for an hour."
    assert found["other"] == {
        "idle": {"items": []},
        "usage": {"items": [{"allocatableHours": n} for n in (0.1, 2**34)]},
    }
    history = client.request("GET", "/api/v1/pool-history").json()
    assert history["idle"]["items"] == [{"clusterName": "prod", "pool": "team", "taint": TEAM, **figures}]
    assert client.request("GET", "/api/v1/reports/idle.csv?group_by=pool,taint").text.split()[1:] == [
        f"team,{TEAM},4,{16 * 2**30},2,2"
    ]
    for page in ("/pools", "/pool?cluster=prod&name=team"):
        assert 'data-unit="GPU-h">2<' in client.request("GET", page).text


def test_the_report_document_lists_the_mismatches(recorded):
    document = Client(recorded, at(3600)).request("GET", "/api/v1/report").text.replace("\\", "")

    assert "It is on 1 node of pool team. | 1 | 0 |" in document
    assert "matches no taint in the fleet. | 0 | 1 |" in document


def test_the_command_prints_each_table(recorded, sqlite_url, monkeypatch):
    monkeypatch.setattr("time.time_ns", lambda: at(3600) * 1_000_000)

    def lines(*arguments):
        result = CliRunner().invoke(main, ["pools", "--database-url", sqlite_url, *arguments])
        assert result.exit_code == 0, result.output
        return [" ".join(line.split()) for line in result.stdout.splitlines()]

    assert lines()[-1] == f"team 1 - 0% 0% 0/2 {TEAM}"
    assert lines("other")[-1] == "Deployment bank/theirs"
    assert lines("--since", "1h")[1:] == [f"team 4 16 2 2 {TEAM}"]
    assert lines("--mismatches")[0] == "2 taints and tolerations match nothing."


def test_a_pool_that_is_gone_keeps_its_page_while_the_window_has_it(store):
    with store.writer("prod", interval=30_000) as writer:
        cluster = Watched(store, writer, "prod")
        cluster.begin(pooled("g1", "gpu", GPU), waiting("p"))
        cluster.delete(3600, pooled("g1", "gpu"))
        cluster.record(10_800)
    client = Client(store, at(10_800))

    assert 'data-unit="core-h">4<' in client.request("GET", "/pool?cluster=prod&name=gpu").text
    assert client.request("GET", "/pool?cluster=prod&name=gpus").status_code == 404


def test_history_from_before_idle_was_recorded_is_unknown(recorded):
    def notes():
        return " ".join(Client(recorded, at(3600)).request("GET", "/api/v1/reports/idle").json()["notes"])

    assert "What stood idle" not in notes()
    with recorded.database.write() as connection:
        connection.execute(recorders.update().values(idle_since=None))
    assert "What stood idle in prod is known for only the later part" in notes()


def test_a_scope_gets_its_share_and_no_other_names(recorded):
    member = Member(recorded, "shop", scopes=SCOPES, clusters={})
    member.now = at(3600)
    paths = ["/api/v1/pools?workloads=true", "/api/v1/pool-history?pool=team", "/api/v1/taint-mismatches"]
    paths += ["/api/v1/reports/idle.csv?group_by=namespace,taint", "/pools", "/mismatches", "/api/v1/report"]
    paths += [f"/pool?cluster=prod&name={name}" for name in ("team", "other")]
    responses = [member.request("GET", path) for path in paths]

    assert {each.status_code for each in responses} == {200}
    hidden = ("secret", "bank", "theirs", "hiddenkey")
    assert [word for word in hidden for each in responses if word in each.text] == []
    [row] = responses[1].json()["idle"]["items"]
    assert (row["taint"], row["cpuHours"], row["podHours"]) == ("dedicated=***:NoSchedule", 2, 1)
    # Another team's toleration still counts.
    assert [each["pool"] for each in mismatches(member)] == ["team"]


def test_a_scope_gets_the_same_answers_whatever_the_hidden_names_and_values_are(store):
    def answers(word):
        with store.writer(word, interval=30_000) as writer:
            cluster = Watched(store, writer, word)
            cluster.begin(
                *(pooled(f"{word}-{pool}", pool, f"{pool}={word}:NoSchedule") for pool in ("a", "b", "c")),
                deployment(word, word, replicas=0, tolerations=[f"a={word}:NoSchedule", f"{word}:NoSchedule"]),
                pod(word, word, on=f"{word}-b", tolerations=[f"b={word}:NoSchedule", f"c={word}s:NoSchedule"]),
                deployment("guess", "shop", tolerations=["c=secretvalu:NoSchedule"]),
                *(waiting("p", 0, namespace) for namespace in ("shop", word)),
            )
            cluster.record(3600)
        member = Member(store, "shop", scopes=SCOPES, clusters={})
        member.now = at(3600)
        found = {}
        for path in ("pools?workloads=true", "pool-history?pool=a", "taint-mismatches?first=9"):
            answer = member.request("GET", f"/api/v1/{path}&cluster={word}").json()
            answer.pop("pageInfo", None)
            found[path] = json.loads(json.dumps(answer).replace(f'"clusterName": "{word}"', '"clusterName": ""'))
        return found

    near_the_guess = answers("secretvalue")
    assert near_the_guess == answers("zzz")
    assert [each["pool"] for each in near_the_guess["taint-mismatches?first=9"]["items"]] == ["c", None]
