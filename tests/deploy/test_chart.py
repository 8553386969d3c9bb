"""What the chart renders and what it refuses."""

import json
import subprocess

import pytest
import yaml

from tests.deploy.containers import ROOT, run
from whypod.ingest.live.targets import find_targets
from whypod.kube.kinds import KINDS
from whypod.settings import load_settings

pytestmark = pytest.mark.slow

CHART = ROOT / "deploy" / "helm" / "whypod"
DATABASE = "database.url=postgresql://whypod@db.example/whypod"
REPLICATED = f"mode=replicated,{DATABASE}"


@pytest.fixture
def render(tools):
    """The objects by kind and name. Further values go through a file."""

    def render(settings="", release="whypod", **values):
        flags = [f"--set={settings}", "--values=-"]
        text = run("helm", "template", release, CHART, *flags, input=json.dumps(values), env=tools)
        return {(obj["kind"], obj["metadata"]["name"]): obj for obj in yaml.safe_load_all(text) if obj}

    return render


def templates(objects):
    return {name: obj["spec"]["template"] for (kind, name), obj in objects.items() if kind == "Deployment"}


@pytest.mark.parametrize("settings", ["", REPLICATED, f"mode=collector,localCluster.name=lab,{DATABASE}"])
def test_lint_passes(tools, settings):
    assert "0 chart(s) failed" in run("helm", "lint", "--strict", CHART, f"--set={settings}", env=tools)


def test_the_alert_rules_and_the_monitor_are_there_on_request(render):
    monitor = {"enabled": True, "tokenSecret": {"name": "whypod-variables"}}
    prometheus = {"labels": {"release": "monitoring"}, "rules": {"enabled": True}, "podMonitor": monitor}

    objects = render(REPLICATED, prometheus=prometheus)

    rules, scrape = objects["PrometheusRule", "whypod"], objects["PodMonitor", "whypod"]
    assert rules["spec"] == yaml.safe_load((CHART / "alerts.yaml").read_text())
    assert {each["metadata"]["labels"]["release"] for each in (rules, scrape)} == {"monitoring"}
    pods = templates(objects).values()
    assert all(scrape["spec"]["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items() for pod in pods)
    ports = {port["name"] for pod in pods for port in pod["spec"]["containers"][0]["ports"]}
    assert {each["port"] for each in scrape["spec"]["podMetricsEndpoints"] if each["honorLabels"]} == ports
    assert not {"PrometheusRule", "PodMonitor"} & {kind for kind, _ in render()}


def test_role_is_exactly_what_collection_needs(render):
    roles = {kind: obj for (kind, _), obj in render().items() if kind.endswith("Role")}

    granted = {
        (group, resource, verb)
        for rule in roles["ClusterRole"]["rules"] + roles["Role"]["rules"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }
    assert granted == {(kind.group, kind.plural, verb) for kind in KINDS.values() for verb in ("list", "watch")}
    assert roles["Role"]["metadata"]["namespace"] == "kube-system"
    assert [rule["resourceNames"] for rule in roles["Role"]["rules"]] == [["cluster-autoscaler-status"]]
    assert not any("configmaps" in rule["resources"] for rule in roles["ClusterRole"]["rules"])


def test_without_the_local_cluster_there_are_no_rights_and_no_token(render):
    objects = render("localCluster.enabled=false,kubeconfigSecrets[0].name=fleet")

    assert not [kind for kind, _ in objects if "Role" in kind]
    assert templates(objects)["whypod"]["spec"]["automountServiceAccountToken"] is False


def test_api_alone_needs_no_cluster(render):
    objects = render(f"{REPLICATED},localCluster.enabled=false,collector.replicas=0")

    assert objects["Deployment", "whypod-collector"]["spec"]["replicas"] == 0


def test_service_sets_no_variables_and_reaches_only_the_api(render):
    objects = render(REPLICATED)
    selector = objects["Service", "whypod"]["spec"]["selector"]

    pods = templates(objects)
    assert [name for name, each in pods.items() if selector.items() <= each["metadata"]["labels"].items()] == ["whypod"]
    assert [each["spec"]["enableServiceLinks"] for each in pods.values()] == [False, False]


def test_scheduler_config_reaches_its_cluster_as_written(render):
    name, text = "arn:aws:eks:eu-west-1:1:cluster/prod", "  kind: KubeSchedulerConfiguration # {{ a }}\r\n"
    values = {"schedulerConfigs": {name: text, "lab": "other"}, "config": {"clusters": {name: {"labels": {"a": "b"}}}}}

    files = render(**values)["ConfigMap", "whypod"]["data"]

    clusters = yaml.safe_load(files["config.yaml"])["clusters"]
    given = {key: files[each["scheduler_config"].removeprefix("/etc/whypod/")] for key, each in clusters.items()}
    assert given == values["schedulerConfigs"]
    assert clusters[name]["labels"] == {"a": "b"}


def test_pods_roll_when_the_config_changes_and_not_otherwise(render):
    before = templates(render(REPLICATED))

    assert templates(render(f"{REPLICATED},api.replicas=5,service.port=81")) == before
    after = templates(render(f"{REPLICATED},config.interval=30"))
    assert [after[name] != before[name] for name in before] == [True, True]


@pytest.mark.parametrize(
    ("access", "tokens"),
    [
        ({}, True),
        ({"anonymous": True}, False),
        ({"oidc": {"issuer": "https://id.example", "audience": ["whypod"]}}, True),
        ({"oidc": {"issuer": "https://id.example", "audience": ["whypod"]}, "tokens": False}, False),
    ],
)
def test_config_reaches_whypod_as_written(render, tmp_path, access, tokens):
    labels = {"on": "no", "note": "a: b\n{{ c }}"}
    config = {
        "access": access,
        "limits": {"body_bytes": 2**24},
        "contexts": ["a"],
        "notifications": {"destinations": {}},
        "clusters": {"a": {"labels": labels}},
    }
    (tmp_path / "config.yaml").write_text(render(config=config)["ConfigMap", "whypod"]["data"]["config.yaml"])

    settings = load_settings(str(tmp_path / "config.yaml"))

    assert (settings.access.tokens, settings.all_contexts) == (tokens, False)
    assert (settings.limits.body_bytes, settings.cluster("a").labels) == (2**24, labels)


def test_local_cluster_has_whypods_usual_name_unless_given_one(render, tmp_path):
    (tmp_path / "kubeconfig").write_text(render()["ConfigMap", "whypod"]["data"]["local.kubeconfig"])

    assert [target.name for target in find_targets(str(tmp_path / "kubeconfig"))] == ["in-cluster"]


def test_longest_release_name_leaves_two_valid_names(render):
    names = templates(render(REPLICATED, release="a" * 53)).keys()

    assert len(names) == 2
    assert max(map(len, names)) <= 63


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ("replicas=3", "replicas"),
        ("mode=ha", "standalone"),
        ("mode=replicated", "needs PostgreSQL"),
        (f"{REPLICATED},database.urlSecret.name=db", "exactly one"),
        (DATABASE, "Standalone mode uses SQLite"),
        ("mode=replicated,database.url=sqlite:////tmp/whypod.db", "must begin with postgresql://"),
        ("mode=replicated,database.url=postgresql://whypod:hunter2@db/whypod", "holds a password"),
        ("mode=replicated,database.url=postgresql://db/whypod?password=hunter2", "holds a password"),
        (f"mode=collector,{DATABASE}", "needs localCluster.name"),
        (f"mode=collector,localCluster.name=lab,ingress.enabled=true,{DATABASE}", "serves no API"),
        ("localCluster.enabled=false", "no cluster to collect"),
        ("serviceAccount.create=false", "serviceAccount.name"),
        ("ingress.enabled=true", "needs ingress.host"),
        ("config.database_password=hunter2", "database.passwordSecret"),
        ("config.access.metrics_token=hunter2", "goes into a ConfigMap"),
        ("config.chat.team.secret=hunter2", "Give WHYPOD_CHAT__TEAM__SECRET from a Secret"),
        ("config.notifications.destinations.ops.url=https://chat.example/hunter2", "DESTINATIONS__OPS__URL from"),
        ("config.notifications.destinations.ops.secret=hunter2", "DESTINATIONS__OPS__SECRET from"),
        ("config.access.tokens=false", "choose either"),
        ("config.access.tokens=true,config.access.anonymous=true", "choose either"),
    ],
)
def test_mistake_is_refused_before_anything_is_installed(tools, settings, complaint):
    result = subprocess.run(["helm", "template", CHART, f"--set={settings}"], env=tools, capture_output=True, text=True)

    assert result.returncode == 1
    assert complaint in result.stderr
    assert "hunter2" not in result.stderr
