import json

import pytest
import yaml

from tests.cli.client.asking import column, data, kubeconfig, manifest, whypod
from tests.ingest.recorder.watching import Watched, web
from tests.support.objects import deployment, node, pod, pod_of
from tests.support.service import NOW, put, snapshot
from whypod.core.time import MINUTE


@pytest.fixture
def shops(store, tmp_path, monkeypatch):
    """api waits in two namespaces of eu and in one of us. The context is eu, with the namespace shop."""

    def waiting(namespace):
        owner = deployment("api", namespace, nodeSelector={"disk": "ssd"})
        return owner, pod_of(owner, "api-1")

    put(store, "eu", NOW, node("a"), *waiting("shop"), *waiting("blog"), pod("report", "blog", cpu="9"))
    put(store, "us", NOW, node("b"), *waiting("shop"))
    monkeypatch.setenv("KUBECONFIG", kubeconfig(tmp_path / "kubeconfig", "eu", eu="shop", us="empty", moon="shop"))


def test_pending_follows_kubectls_defaults_and_flags(shops):
    def listed(flags):
        return sorted(f"{each['clusterName']}/{each['namespace']}/{each['name']}" for each in data(flags)["items"])

    assert listed("pending") == ["eu/shop/api"]
    assert listed("pending -n=blog") == ["eu/blog/api", "eu/blog/report"]
    assert listed("pending -A -lapp=api") == ["eu/blog/api", "eu/shop/api"]
    assert listed("pending --all-clusters -n shop") == ["eu/shop/api", "us/shop/api"]
    assert listed("pending --cluster us") == ["us/shop/api"]
    assert whypod("pending").stdout.split()[:4] == ["NAME", "PODS", "WAITED", "STATUS"]


def test_an_empty_namespace_points_to_the_others(shops):
    result = whypod("pending --context us")

    assert (result.exit_code, result.stdout) == (0, "")
    assert (
        result.stderr
        == "No workload waits in the namespace empty of us. In other namespaces 1 workload waits: add -A.\n"
    )


def test_a_context_that_the_source_lacks_is_never_answered_from_another_cluster(shops):
    result = whypod("pending --context moon")

    assert (result.exit_code, result.stdout) == (2, "")
    assert "none of the known clusters: eu and us" in result.stderr


def test_a_current_context_that_the_source_lacks_is_named(shops, tmp_path):
    kubeconfig(tmp_path / "kubeconfig", "moon", moon="shop")
    result = whypod("pending")

    assert result.stderr == "The context moon is not collected, so this is about eu and us.\n"
    assert sorted(column(result, "CLUSTER")) == ["eu", "eu", "eu", "us"]


@pytest.mark.parametrize(
    ("words", "subject"),
    [
        ("api", "Deployment shop/api in eu"),
        ("deploy api -n blog", "Deployment blog/api in eu"),
        ("blog/api", "Deployment blog/api in eu"),
        ("us/shop/deployment/api", "Deployment shop/api in us"),
        ("report", "Pod blog/report in eu"),
        ("-l app=api", "Deployment shop/api in eu"),
    ],
)
def test_why_finds_what_was_meant(shops, words, subject):
    result = whypod(f"why {words}")

    assert result.stdout.startswith(subject)
    assert result.stderr == ("Took 'report' for eu/blog/pod/report.\n" if words == "report" else "")


def test_an_ambiguous_name_lists_the_choices_and_an_unknown_one_says_so(shops):
    several, none = whypod("why api -A"), whypod("why report -n shop")

    assert (several.exit_code, several.stdout) == (none.exit_code, none.stdout) == (1, "")
    assert sorted(several.stderr.split()[-4::2]) == ["eu/blog/deployment/api", "eu/shop/deployment/api"]
    assert none.stderr.startswith("There is no workload or pod like 'report' in the namespace shop of eu.")


def test_a_misspelt_name_is_corrected_with_a_note(shops):
    result = whypod("why apii -n blog")

    assert (result.exit_code, result.stdout) == (0, whypod("why blog/api").stdout)
    assert result.stderr == "Took 'apii' for eu/blog/deployment/api, assuming a typo.\n"


def test_every_page_is_read(store):
    put(store, "eu", NOW, node("a"), *(pod(f"p{number}", cpu="9") for number in range(53)))

    assert len(set(column(whypod("pending"), "NAME"))) == 53


def test_a_change_that_reached_its_nodes_one_by_one_shows_until_when(store):
    with store.writer("eu", interval=30_000) as writer:
        cluster = Watched(store, writer, "eu")
        cluster.begin(web("a"), web("b"))
        cluster.put(10, web("a", "x:NoSchedule"))
        cluster.put(25, web("b", "x:NoSchedule"))
        cluster.put(28, web("a", "x:NoSchedule", "y:NoExecute"))
        cluster.commit(30)

    changes = whypod("taints --since 2026-03-01T12:00:05Z")

    assert column(changes, "TIME")[:2] == ["2026-03-01T12:00:10Z", "2026-03-01T12:00:28Z"]
    assert column(changes, "UNTIL")[:2] == ["2026-03-01T12:00:25Z", "-"]


def test_taints_now_then_and_in_between(store):
    put(store, "eu", NOW - 90 * MINUTE, node("a", taints=["old=1:NoSchedule"]), node("b"))
    put(store, "eu", NOW - 30 * MINUTE, node("a", taints=["new:NoExecute"]), node("b", taints=["new:NoExecute"]))
    put(store, "eu", NOW, node("a", taints=["new:NoExecute"]), node("b", taints=["new:NoExecute"]))

    assert whypod("taints").stdout.splitlines()[1].split()[1:4] == ["new:NoExecute", "2", "30min"]
    assert column(whypod("taints node b"), "NODES") == ["1"]
    assert column(whypod("taints --at '1h ago'"), "TAINT") == ["old=1:NoSchedule"]
    changes = {each["kind"] for each in data("taints a --since 1h")["items"]}
    assert changes - {"GAP"} == {"TAINT_ADDED", "TAINT_REMOVED"}
    assert whypod("taints --since 2h").stderr == "The history of eu begins only at 2026-03-01T10:30:00Z.\n"
    assert "There is no node or pool 'c'" in whypod("taints c").stderr


def test_stale_and_old_data_are_named_on_standard_error(store):
    put(store, "dumped", NOW - 300 * MINUTE, node("a"))
    with store.writer("lost", interval=5000) as writer:
        writer.commit(snapshot(NOW - 10 * MINUTE, node("b")))
        writer.report_failure("the API server does not answer")
    result = whypod("pending -o json")

    assert json.loads(result.stdout)["staleClusters"] == ["dumped", "lost"]
    assert result.stderr.splitlines() == [
        "Warning: dumped is stale. It is known from an import of 2026-03-01T07:00:00Z, which is 5 h old.",
        "Warning: lost is stale, and its data is 10 min old. The API server does not answer.",
    ]
    assert whypod("why api").exit_code == 3


def test_what_if_takes_kubectls_words_and_one_cluster(store):
    owner = deployment("api")
    put(store, "eu", NOW, node("a", labels={"pool": "x"}), node("b"), owner, pod_of(owner, "api-1", on="a"))
    put(store, "us", NOW, node("c"))

    for change in ("drain -lpool=x --ignore-daemonsets", "taint pool=x k=v:NoExecute"):
        [eviction] = data(f"what-if {change} --cluster eu")["evictions"]["items"]
        assert (eviction["pod"]["name"], eviction["replacementNodeName"]) == ("api-1", "b")
    assert "Name one cluster with --cluster: eu or us" in whypod("what-if drain a").stderr


def test_cluster_text_is_neither_an_escape_nor_markup(store):
    message = "[red]x[/red] \x1b]0;title\x07 \x9b2J \u202e"
    waiting = {"state": {"waiting": {"reason": "ErrImagePull", "message": message}}, "name": "app"}
    put(store, "eu", NOW, node("a"), pod("p", on="a", status={"phase": "Pending", "containerStatuses": [waiting]}))

    for words in ("pending", "why p -o wide", "why p -o json", "why p -o yaml"):
        shown = whypod(words).stdout
        assert "[red]x[/red]" in shown
        assert shown.replace("\n", "").isprintable()
    assert "\x1b" not in whypod("pending --cluster", "\x1b[2J").stderr


def test_query_takes_its_document_and_variables_in_every_way(shops, tmp_path):
    document = (
        "query ($name: String!, $first: Int) { cluster(name: $name) { nodes(first: $first) { items { name } } } }"
    )
    (tmp_path / "q.graphql").write_text(document.replace(" {", "\r\n{"), encoding="utf-16")
    (tmp_path / "v.json").write_text('{"name": "eu", "first": 1}', encoding="utf-8-sig")
    (tmp_path / "name").write_text("us")
    answers = [
        whypod("query --var name=us --var first:=1", document),
        whypod("query q.graphql --variables v.json --var name@=name"),
        whypod("""query -f - -o yaml --variables '{"name": "us", "first": 5}'""", input=document),
    ]

    for answer in answers:
        assert yaml.safe_load(answer.stdout) == {"data": {"cluster": {"nodes": {"items": [{"name": "b"}]}}}}
    refused = whypod("query '{ clusters { nam } }'")
    assert (refused.exit_code, json.loads(refused.stdout)["errors"][0]["extensions"]["code"]) == (1, "INVALID_QUERY")
    for flags in ("--var name", "--var first:=one", "--variables [1]", "-f q.graphql", "--operation Other"):
        result = whypod(f"query {flags}", document)
        assert (result.exit_code, result.stderr[:7]) == (2, "Error: ")


def test_a_mistyped_database_is_not_created(tmp_path):
    result = whypod(f"pending --database-url sqlite:///{tmp_path}/typo.db")

    assert "There is no database at" in result.stderr
    assert not list(tmp_path.iterdir())


def test_clusters_are_chosen_by_their_labels(shops, monkeypatch):
    monkeypatch.setenv("WHYPOD_CLUSTERS__US__LABELS__ENV", "prod")

    assert [each["clusterName"] for each in data("pending --cluster-selector env=prod")["items"]] == ["us"]
    assert "\nus, from " in whypod("report --cluster-selector env=prod").stdout
    assert "No cluster matches 'env=pord'" in whypod("pending --cluster-selector env=pord").stderr
    assert "No context matches 'env=pord'" in whypod("pending --cluster-selector env=pord --direct").stderr


def test_report_has_kubectls_flags(shops):
    assert whypod("report -o html").stdout.lower().startswith("<!doctype html>")
    assert "\nus, from " in whypod("report --context us").stdout
    assert "\neu and us, from " in whypod("report").stdout
    assert "--output-file" in whypod("report -o march.html").stderr


def test_the_habits_of_chat_and_rest_work_or_are_corrected(shops):
    assert whypod("explain api").stdout == whypod("why api").stdout != ""
    assert whypod("whatif cordon a").stdout == whypod("what-if cordon a").stdout != ""
    assert whypod("taints -A").exit_code == 0
    assert "Name a cluster with --cluster" in whypod("pending us").stderr


def test_a_manifest_has_no_history_to_speak_of(store, tmp_path):
    put(store, "eu", NOW - MINUTE, node("a"))
    put(store, "eu", NOW, node("a"))
    result = whypod("check", manifest(tmp_path / "new.yaml", pod("new", cpu="9")))

    assert result.exit_code == 1
    assert "No recorded change" not in result.stdout


def test_a_long_cause_ends_with_a_sentence_and_is_told_once(store):
    labels = {"batch.example.com/managed": "true", "batch.example.com/queue-name": "renders"}
    put(store, "eu", NOW, node("a"), pod("p", labels=labels, schedulingGates=[{"name": "batch.example.com/held"}]))

    assert whypod("pending").stdout.endswith("there is no FailedScheduling event.\n")
    assert whypod("why p -o wide").stdout.count("has the scheduling gate") == 1


def test_pull_error_outlasts_its_status_and_its_event(store):
    def pulling(reason, message):
        waiting = {"state": {"waiting": {"reason": reason, "message": message}}, "name": "app"}
        return pod("p", on="a", status={"phase": "Pending", "containerStatuses": [waiting]})

    put(store, "eu", NOW - 2000, node("a"), pulling("ErrImagePull", "403 Forbidden"))
    put(store, "eu", NOW, node("a"), pulling("ImagePullBackOff", "Back-off pulling image"))

    assert "403 Forbidden" in whypod("why p").stdout
