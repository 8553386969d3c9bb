"""Debian's Prometheus and Alertmanager, with the chart's rules and the manual's settings."""

import base64
import json
import subprocess
from contextlib import ExitStack

import pytest
import yaml

from tests.deploy.containers import ROOT
from tests.support import plain_http, programs
from tests.support.control_plane import write_kubeconfig
from tests.support.databases import new_sqlite_url
from tests.support.manual import PAGES, example
from tests.support.objects import deployment, node, pod_of
from tests.support.polling import eventually
from tests.support.processes import Process, accepts_connections, free_port
from tests.support.receiver import Receiver
from tests.support.service import Service

RULES = ROOT / "deploy" / "helm" / "whypod" / "alerts.yaml"
METRICS_TOKEN, ALERTS_TOKEN, PATIENCE = "a-token-for-metrics", "a-token-for-alerts", 90
# In place of kube-state-metrics and the usual rules over it.
USUAL = [
    {"alert": name, "expr": "max by (cluster, namespace) (whypod_namespace_waiting_workloads)", "labels": labels}
    for name, labels in (
        ("KubePodNotReady", {"pod": "checkout-1"}),
        ("KubePodNotReady", {"pod": "checkout-2"}),
        ("KubeDeploymentReplicasMismatch", {"deployment": "checkout"}),
    )
]


def start(stack, folder, program, config, *flags):
    """Start Prometheus or Alertmanager on loopback, and return its address."""
    port = free_port()
    (file := folder / f"{program}.yaml").write_text(json.dumps(config))
    command = [programs.installed(program), f"--config.file={file}", f"--web.listen-address=127.0.0.1:{port}", *flags]
    process = Process(command, folder / f"{program}.log")
    stack.callback(process.stop)
    process.wait_until(lambda: accepts_connections(port))
    return f"127.0.0.1:{port}"


def start_alertmanager(stack, folder, service, team):
    text = example("alerts.md", "alertmanager").replace("https://whypod.example.com", service.url)
    config = yaml.safe_load(text.replace("/etc/alertmanager", str(folder)))
    (folder / "whypod-token").write_text(ALERTS_TOKEN + "\n")
    config["route"] |= {"group_wait": "0s", "group_interval": "1s", "repeat_interval": "1s"}
    to_team = {"receiver": "team", "matchers": ['alertname = "WhypodWorkloadWaiting"', 'namespace = "payments"']}
    config["route"]["routes"].insert(0, to_team)
    config["receivers"].append({"name": "team", "webhook_configs": [{"url": team.url}]})
    flags = "--cluster.listen-address=", f"--storage.path={folder}/alerts"
    return start(stack, folder, "prometheus-alertmanager", config, *flags)


def start_prometheus(stack, folder, service, alertmanager):
    groups = yaml.safe_load(RULES.read_text().replace("> 900", "> 1").replace("for: 1m", "for: 0s"))["groups"]
    (folder / "rules.yaml").write_text(json.dumps({"groups": [*groups, {"name": "usual", "rules": USUAL}]}))
    target = {"targets": [service.url.removeprefix("http://")], "labels": {"namespace": "whypod"}}
    scrape = {"job_name": "whypod", "honor_labels": True, "authorization": {"credentials": METRICS_TOKEN}}
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": ["rules.yaml"],
        "scrape_configs": [scrape | {"static_configs": [target]}],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": [alertmanager]}]}]},
    }
    start(stack, folder, "prometheus", config, f"--storage.tsdb.path={folder}/series", "--rules.alert.resend-delay=1s")


def test_a_wait_alerts_its_team_and_the_usual_alerts_get_one_explanation(control_plane, tmp_path):
    api = control_plane.api
    api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "payments"}})
    api.create(node("shop-1", taints=["maintenance=yes:NoSchedule"]))
    checkout = api.create(deployment("checkout", "payments", replicas=2))
    for name in ("checkout-1", "checkout-2"):
        api.create(pod_of(checkout, name))
    control_plane.start_scheduler()
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", control_plane)

    with ExitStack() as stack:
        chat, team = stack.enter_context(Receiver()), stack.enter_context(Receiver())
        config = yaml.safe_load(example("alerts.md", "whypod"))
        hook = {"type": "webhook", "url": chat.url, "secret": base64.b64encode(b"k" * 32).decode()}
        config["notifications"]["destinations"] = {"payments-chat": hook}
        config["access"] = {"tokens": True, "metrics_token": METRICS_TOKEN, "alerts_token": ALERTS_TOKEN}
        (tmp_path / "config.yaml").write_text(json.dumps(config | {"log_requests": True}))
        flags = "--kubeconfig", kubeconfig, "--interval=0.5", f"--config={tmp_path}/config.yaml"
        service = stack.enter_context(Service(tmp_path / "log", *flags, f"--database-url={new_sqlite_url(tmp_path)}"))
        alertmanager = start_alertmanager(stack, tmp_path, service, team)
        start_prometheus(stack, tmp_path, service, alertmanager)

        eventually(lambda: chat.received and team.received and service.output.count("/alertmanager") >= 3, PATIENCE)
        firing = plain_http.request("GET", f"http://{alertmanager}/api/v2/alerts").json()

    assert sorted(each["labels"]["alertname"] for each in firing if each["labels"]["alertname"].startswith("Kube")) == [
        "KubeDeploymentReplicasMismatch",
        "KubePodNotReady",
        "KubePodNotReady",
    ]
    [explained] = [each.json["data"] for each in chat.received]
    assert explained["summary"].startswith("Deployment payments/checkout in test: 2 pods have waited")
    assert "maintenance=yes:NoSchedule" in explained["summary"]
    [alert] = team.received[0].json["alerts"]
    assert alert["labels"].items() >= {"cluster": "test", "namespace": "payments", "stage": "SCHEDULING"}.items()
    assert alert["annotations"]["description"].startswith("A workload in payments of test is in the stage SCHEDULING")


@pytest.mark.slow
def test_each_rule_fires_for_its_fault_alone(tmp_path):
    wait = 'whypod_namespace_longest_wait_seconds{cluster="%s", namespace="shop", stage="%s"}'
    healthy = {
        wait % ("a", "GATED"): 800,
        wait % ("a", "QUEUED"): 80_000,
        'whypod_cluster_stale{cluster="a"}': 0,
        "whypod_database_up": 1,
        'whypod_recording_lag_seconds{cluster="a"}': 300,
        'whypod_outbox_age_seconds{destination="chat"}': 60,
    }
    faults = {
        "WhypodWorkloadWaiting": {wait % ("a", "GATED"): 1000},
        "WhypodWorkloadQueued": {wait % ("a", "QUEUED"): 90_000},
        "WhypodClusterStale": {'whypod_cluster_stale{cluster="b"}': 1, wait % ("b", "GATED"): 1000},
        "WhypodDatabaseDown": {"whypod_database_up": 0},
        "WhypodRecordingBehind": {'whypod_recording_lag_seconds{cluster="a"}': 1000},
        "WhypodNotificationsUndelivered": {'whypod_outbox_age_seconds{destination="chat"}': 2000},
    }
    tests = [
        {
            "input_series": [{"series": key, "values": f"{value}x20"} for key, value in (healthy | fault).items()],
            "interval": "1m",
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": "18m",
                    "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1}],
                }
            ],
        }
        for name, fault in faults.items()
    ]
    (tmp_path / "tests.yaml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": tests}))

    result = subprocess.run(
        [programs.installed("promtool"), "test", "rules", tmp_path / "tests.yaml"], capture_output=True
    )

    assert result.returncode == 0, result.stdout + result.stderr
    shipped = {rule["alert"] for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]}
    assert shipped == set(faults)
    assert all(f"| `{name}` |" in PAGES["alerts.md"] for name in shipped)
    assert all(key.partition("{")[0] in PAGES["operations.md"] for key in healthy)
