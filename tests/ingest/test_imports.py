"""What an import covers, how old that is and which cluster it is of, as every front end then tells it."""

import json
from itertools import count

import pytest
import yaml
from click.testing import CliRunner

from tests.support.objects import api_object, budget, claim, deployment, node, pod, pod_affinity, uid_of
from tests.support.service import Client
from whypod.cli import main
from whypod.core import clock
from whypod.core.time import format_time
from whypod.kube.snapshot import Listing, Snapshot
from whypod.store.db.database import default_database_url
from whypod.store.store import Store

pytestmark = pytest.mark.usefixtures("default_database")

HOUR, DAY = 3_600_000, 86_400_000
NODE = node("worker", cpu="4")
MINE = pod("mine", "shop", on="worker", cpu="1")
THEIRS = pod("theirs", "bank", on="worker", cpu="2")
WAITING = pod("waiting", "bank", cpu="3")
WHOLE = (NODE, MINE, THEIRS, WAITING)
TOO_BIG = yaml.safe_dump(deployment("new", "shop", cpu="2"))
SMALL = yaml.safe_dump(deployment("new", "shop", cpu="100m"))
CHECK = """query ($manifest: String!, $allow: Boolean! = false) {
  checkManifest(manifest: $manifest, allowStale: $allow) {
    outcome staleClusters findings { message } placements { explanation { unchecked { message } } }
  }
}"""
WHY = """query ($namespace: String!, $name: String!) {
  cluster(name: "lab") {
    pod(namespace: $namespace, name: $name) {
      explanation { verdict summary staleReason unchecked { code } fixes { verified } }
    }
  }
}"""
_seconds = count()


def whypod(*words, input=None):
    return CliRunner().invoke(main, words, input=input, catch_exceptions=False)


def real(obj, cluster="a"):
    return obj | {"metadata": obj["metadata"] | {"uid": f"{cluster}-{uid_of(obj)}"}}


def load(*objects, flags=(), age=0, cluster="a"):
    """Import them as kubectl would have dumped them. Without a `cluster` they are hand-written."""
    items = [real(each, cluster) if cluster else each for each in objects]
    at = format_time(clock.now() - age + next(_seconds))
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    return whypod("import", "-", "--cluster=lab", f"--at={at}", *flags, input=text)


@pytest.fixture
def store():
    with Store.open(default_database_url()) as opened:
        yield opened


@pytest.fixture
def ask(store):
    return lambda text, **variables: Client(store, clock.now()).query(text, **variables)


def pod_names(store):
    return sorted(fact.name for fact in store.load("lab").facts if fact.kind == "Pod")


def explanation(ask, namespace, name):
    return ask(WHY, namespace=namespace, name=name)["cluster"]["pod"]["explanation"]


def outcomes(store, text, allow_stale=False):
    """The outcome of a check in the terminal, in GraphQL and in REST, as a set."""
    client = Client(store, clock.now())
    exit_code = whypod("check", "-", *(["--allow-stale"] if allow_stale else []), input=text).exit_code
    rest = client.request("POST", "/api/v1/check", params={"gate": True, "allow_stale": allow_stale}, content=text)
    assert rest.status_code == (200 if rest.json()["outcome"] == "PASSED" else 422)
    return {
        {0: "PASSED", 1: "FAILED", 3: "UNKNOWN"}[exit_code],
        client.query(CHECK, manifest=text, allow=allow_stale)["checkManifest"]["outcome"],
        rest.json()["outcome"],
    }


class TestOneNamespace:
    @pytest.mark.parametrize("mine", [MINE, pod("done", "shop", status={"phase": "Succeeded"})])
    def test_it_is_refused_over_a_whole_dump(self, store, mine):
        load(*WHOLE)
        result = load(NODE, mine)

        assert result.exit_code == 1
        assert all(each in result.stderr for each in ("2 Pod objects of bank", "--namespace shop", "--whole-cluster"))
        assert pod_names(store) == ["mine", "theirs", "waiting"]
        assert outcomes(store, TOO_BIG) == {"FAILED"}

    def test_other_kinds_are_refused_too(self):
        load(*WHOLE, deployment("a", "shop"), deployment("b", "bank"))

        assert "1 Deployment object of bank" in load(deployment("a", "shop")).stderr

    def test_a_file_without_dash_a_is_refused_beside_one_with_it(self, tmp_path):
        load(*WHOLE, deployment("a", "shop"), deployment("b", "bank"), age=HOUR)
        for name, objects in (("pods", WHOLE), ("deployments", [deployment("a", "shop")])):
            (tmp_path / f"{name}.json").write_text(json.dumps({"kind": "List", "items": list(map(real, objects))}))

        assert "1 Deployment object of bank" in whypod("import", str(tmp_path), "--cluster=lab").stderr
        assert load(*WHOLE, deployment("a", "shop")).exit_code == 0

    def test_the_default_cluster_info_dump_is_not_the_whole_cluster(self):
        load(*WHOLE)
        pods = (MINE, pod("dns", "kube-system", on="worker"))
        lists = [{"apiVersion": "v1", "kind": "PodList", "items": [real(each)]} for each in pods]
        result = whypod("import", "-", "--cluster=lab", input="\n".join(map(json.dumps, lists)))

        assert result.exit_code == 1
        assert "--namespace kube-system --namespace shop" in result.stderr

    def test_alone_it_leaves_the_room_unchecked(self, store):
        result = load(NODE, MINE)

        assert all(each in result.stderr for each in ("unchecked", "--namespace shop", "--whole-cluster"))
        assert outcomes(store, SMALL) == outcomes(store, SMALL, allow_stale=True) == {"UNKNOWN"}

    def test_the_user_may_say_that_it_is_the_whole_cluster(self, store):
        load(*WHOLE)
        load(NODE, MINE, flags=["--whole-cluster"])

        assert pod_names(store) == ["mine"]
        assert outcomes(store, TOO_BIG) == {"PASSED"}

    def test_the_user_may_say_that_it_is_one_namespace(self, store, ask):
        load(*WHOLE, age=1000)
        load(NODE, pod("next", "shop", on="worker", cpu="1"), flags=["--namespace=shop"])
        kinds = ask('{ cluster(name: "lab") { importedKinds { kind namespace } } }')["cluster"]["importedKinds"]

        assert pod_names(store) == ["next", "theirs", "waiting"]
        assert ask("{ waits { items { outcome } } }")["waits"]["items"] in ([], [{"outcome": None}])
        assert outcomes(store, TOO_BIG) == {"FAILED"}
        assert [tuple(each.values()) for each in kinds] == [("Node", None), ("Pod", None), ("Pod", "shop")]

    def test_the_other_namespaces_keep_their_age(self, ask):
        load(*WHOLE, age=30 * DAY)
        load(NODE, MINE, flags=["--namespace=shop"])

        assert "Some of its pods are known from" in ask("{ clusters { staleReason } }")["clusters"][0]["staleReason"]

    def test_objects_outside_the_named_namespace_are_refused(self):
        result = load(*WHOLE, flags=["--namespace=shop"])

        assert result.exit_code == 1
        assert "Pod bank/theirs" in result.stderr

    def test_hand_written_files_are_the_whole_cluster(self, store):
        load(*WHOLE, cluster=None)
        result = load(NODE, MINE, cluster=None)

        assert result.stderr == ""
        assert pod_names(store) == ["mine"]
        assert outcomes(store, TOO_BIG) == {"PASSED"}


class TestMissingKinds:
    def test_nodes_alone_decide_nothing_about_pods(self, store, ask):
        load(NODE)

        assert outcomes(store, SMALL) == outcomes(store, SMALL, allow_stale=True) == {"UNKNOWN"}
        assert "No workload is known to wait" in whypod("pending", "-A").stderr
        assert ask("{ pendingWorkloads { staleClusters } }")["pendingWorkloads"]["staleClusters"] == ["lab"]
        assert "evicts an unknown number of pods" in whypod("what-if", "drain", "worker").stdout
        assert ask("{ taintHistory { staleClusters } }")["taintHistory"]["staleClusters"] == []
        assert "stale" not in whypod("taints").stderr

    def test_a_pod_that_is_sought_may_be_among_the_missing(self, store):
        load(NODE)
        seeking = deployment("new", "shop", affinity=pod_affinity({"app": "cache"}))

        assert outcomes(store, yaml.safe_dump(seeking), allow_stale=True) == {"UNKNOWN"}

    def test_hand_written_nodes_are_an_empty_cluster(self, store):
        load(NODE, cluster=None)

        assert outcomes(store, SMALL) == {"PASSED"}

    def test_pods_alone_have_no_verdict(self, store, ask):
        load(MINE, WAITING)
        found = explanation(ask, "bank", "waiting")

        assert (found["verdict"], found["unchecked"], [each for each in found["fixes"] if each["verified"]]) == (
            "UNKNOWN",
            [{"code": "KIND_NOT_IMPORTED"}],
            [],
        )
        assert outcomes(store, SMALL, allow_stale=True) == {"UNKNOWN"}

    def test_no_page_or_text_says_that_nothing_waits_without_pods(self, store):
        load(NODE)
        client = Client(store, clock.now())
        paths = ["/", "/cluster?cluster=lab", "/api/v1/pending?format=text"]
        fleet, cluster, pending = (client.request("GET", path).text for path in paths)

        assert all(each in fleet for each in ("Nothing known to be stuck", "No workload is known to wait."))
        assert "No workload is known to wait." in cluster
        assert pending.startswith("No workload is known to wait.")
        assert "No pods have been imported." in client.request("GET", "/node?cluster=lab&name=worker").text

    def test_no_list_says_that_a_node_fits_without_nodes(self):
        load(MINE, WAITING)

        assert whypod("pending", "-A").stdout.endswith("No nodes have been imported.\n")

    @pytest.mark.parametrize("with_nodes", [False, True])
    def test_what_is_missing_does_not_contradict_a_pasted_message(self, ask, with_nodes):
        message = "0/1 nodes are available: 1 Insufficient cpu."
        refusal = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
        load(*([NODE] if with_nodes else []), pod("big", "shop", cpu="3", status={"conditions": [refusal]}))
        query = 'query ($paste: String!) { explainMessage(text: $paste, cluster: "lab") { findings { code } } }'
        codes = [each["code"] for each in ask(query, paste=message)["explainMessage"]["findings"]]

        assert "CLUSTER_STALE" in codes
        assert "CLUSTER_DIFFERS" not in codes

    def test_a_claim_in_the_text_does_not_make_the_other_claims_known(self, store):
        load(*WHOLE)
        text = yaml.safe_dump_all([claim("other", "shop"), deployment("new", "shop", claims=["existing"])])

        assert outcomes(store, text) == {"UNKNOWN"}

    def test_nodes_and_pods_give_verdicts_and_verified_fixes(self, store, ask):
        load(node("worker", taints=["gpu:NoSchedule"]), MINE, WAITING)
        found = explanation(ask, "bank", "waiting")

        assert (found["verdict"], found["unchecked"], found["staleReason"]) == ("UNSCHEDULABLE", [], None)
        assert found["fixes"][0]["verified"]

    def test_absent_kinds_are_named_where_they_bear(self, store):
        load(*WHOLE, age=1000)

        assert "PodDisruptionBudget objects have been imported" in whypod("what-if", "drain", "worker").stdout
        assert "PodDisruptionBudget" not in whypod("what-if", "cordon", "worker").stdout
        assert "No LimitRange, Namespace or ResourceQuota objects" in whypod("check", "-", input=SMALL).stdout
        assert outcomes(store, SMALL) == {"PASSED"}

        load(*WHOLE, budget("b", {"app": "x"}, "shop"))

        assert "PodDisruptionBudget" not in whypod("what-if", "drain", "worker").stdout


class TestAge:
    def test_an_old_import_passes_no_gate_unless_that_is_allowed(self, store, ask):
        load(*WHOLE, age=30 * DAY)
        metrics = Client(store, clock.now()).request("GET", "/metrics").text

        assert outcomes(store, SMALL) == outcomes(store, TOO_BIG) == {"UNKNOWN"}
        assert outcomes(store, SMALL, allow_stale=True) == {"PASSED"}
        assert outcomes(store, TOO_BIG, allow_stale=True) == {"FAILED"}
        assert ask("{ pendingPods { staleClusters } }")["pendingPods"]["staleClusters"] == ["lab"]
        assert 'whypod_cluster_stale{cluster="lab"} 0.0' in metrics

    def test_new_nodes_do_not_make_old_pods_current(self, store, ask):
        load(*WHOLE, age=30 * DAY)
        load(NODE)
        summary = explanation(ask, "bank", "waiting")["summary"]

        assert outcomes(store, SMALL) == {"UNKNOWN"}
        assert "Its pods are known from an import of" in summary
        assert "has waited" not in summary
        assert ask("{ taintHistory { staleClusters } }")["taintHistory"]["staleClusters"] == []

    def test_an_old_kind_ages_only_the_answers_that_need_it(self, store, ask):
        load(*WHOLE, claim("data", "shop", storageClassName=""), age=30 * DAY)
        load(*WHOLE, pod("storing", "shop", claims=["data"]))

        assert "PersistentVolumeClaim objects are known from" in explanation(ask, "shop", "storing")["staleReason"]
        assert explanation(ask, "bank", "waiting")["staleReason"] is None
        assert outcomes(store, SMALL) == {"PASSED"}
        assert outcomes(store, yaml.safe_dump(deployment("new", "shop", claims=["data"]))) == {"UNKNOWN"}

    def test_the_import_says_how_to_remove_the_last_object_of_a_kind(self):
        load(*WHOLE, budget("deleted-since", {"app": "x"}, "shop"), age=30 * DAY)
        note = load(*WHOLE, age=1000).stderr
        assert "stale" in whypod("what-if", "drain", "worker").stdout

        whypod("import", "-", "--cluster=lab", input=note[note.index("{") : note.index("}") + 1])
        assert "stale" not in whypod("what-if", "drain", "worker").stdout
        assert load(*WHOLE).stderr == ""

    def test_a_past_moment_is_as_old_as_the_import_before_it(self, ask):
        load(*WHOLE, age=30 * DAY)
        load(*WHOLE)
        query = 'query ($at: DateTime) { cluster(name: "lab", at: $at) { stale } }'

        assert not ask(query, at=format_time(clock.now() - 30 * DAY + HOUR // 2))["cluster"]["stale"]
        assert ask(query, at=format_time(clock.now() - 10 * DAY))["cluster"]["stale"]


class TestIdentity:
    SYSTEM = api_object("Namespace", "kube-system")

    @pytest.mark.parametrize("objects", [WHOLE, (*WHOLE, SYSTEM), (NODE,)])
    def test_another_cluster_is_refused(self, store, objects):
        load(*WHOLE, self.SYSTEM)
        result = load(*objects, cluster="b")

        assert result.exit_code == 1
        assert all(each in result.stderr for each in ("another cluster", "--cluster", "--replace"))
        assert store.reader.cluster("lab").sequence == 1

    def test_the_same_cluster_may_have_replaced_every_node(self):
        load(*WHOLE, self.SYSTEM)

        assert load(node("successor"), self.SYSTEM).stderr == ""

    def test_the_pods_of_two_namespaces_may_be_on_different_nodes(self, store):
        load(MINE, flags=["--namespace=shop"], age=1000)
        result = load(pod("theirs", "bank", on="another"), flags=["--namespace=bank"])

        assert "cannot be told" in result.stderr
        assert pod_names(store) == ["mine", "theirs"]

    @pytest.mark.parametrize("stored", [WHOLE, (MINE, pod("proxy", "kube-system", on="worker"))])
    def test_pods_on_none_of_the_known_nodes_are_of_another_cluster(self, stored):
        load(*stored, age=1000)

        assert "another cluster" in load(pod("x", "bank", on="another"), flags=["-n", "bank"], cluster="b").stderr

    def test_where_it_cannot_be_told_it_is_accepted_and_said(self):
        load(*WHOLE, age=30 * DAY)
        young = node("successor")
        young["metadata"]["creationTimestamp"] = format_time(clock.now() - DAY)
        result = load(young)

        assert result.exit_code == 0
        assert "cannot be told" in result.stderr

    def test_where_it_cannot_be_told_the_user_may_say_that_it_is_another(self, store):
        load(MINE, THEIRS, age=HOUR)
        load(NODE, cluster="b", flags=["--replace"])

        assert pod_names(store) == []

    def test_a_replacement_keeps_nothing_of_the_old_cluster_and_is_recorded(self, store, ask):
        load(*WHOLE, deployment("old", "shop"), self.SYSTEM, age=1000)
        load(NODE, cluster="b", flags=["--replace"])
        cluster = ask('{ cluster(name: "lab") { uid replacedAt asOf gaps { items { reason } } } }')["cluster"]

        assert {fact.kind for fact in store.load("lab").facts} == {"Node", "ClusterInfo"}
        assert (cluster["uid"], cluster["replacedAt"]) == (None, cluster["asOf"])
        assert "was replaced" in cluster["gaps"]["items"][0]["reason"]
        assert outcomes(store, SMALL, allow_stale=True) == {"UNKNOWN"}

    @pytest.mark.parametrize("cluster", ["a", None])
    def test_a_collected_cluster_takes_no_dump_unless_told_to(self, store, cluster):
        with store.writer("lab", interval=5000) as writer:
            writer.commit(Snapshot(at := clock.now() - HOUR, [Listing("Node", [], at)]))
        result = load(*WHOLE, cluster=cluster)

        assert result.exit_code == 1
        assert all(each in result.stderr for each in ("was collected", "--cluster", "--replace"))
        assert not store.reader.cluster("lab").imported
        assert load(*WHOLE, cluster=cluster, flags=["--replace"]).exit_code == 0
