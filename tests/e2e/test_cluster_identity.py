"""Two clusters under one context name, as every kubeadm or kind cluster has."""

import shutil

import pytest
import yaml

from tests.cli.client.asking import whypod
from tests.support.control_plane import ControlPlane
from tests.support.objects import deployment, node, pod
from tests.support.polling import eventually
from tests.support.service import Service, run_whypod

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("default_database")]

CLUSTER = "{ clusters { uid stale replacedAt nodes { items { name } } gaps { items { reason } } } }"
MANIFEST = yaml.safe_dump(deployment("web", cpu="2"))


@pytest.fixture(scope="module")
def planes(tmp_path_factory):
    """The first has room for the manifest, and the second has none."""
    with (
        ControlPlane(tmp_path_factory.mktemp("a"), "kind") as first,
        ControlPlane(tmp_path_factory.mktemp("b"), "kind") as second,
    ):
        first.api.create(node("roomy", cpu="8"))
        first.api.create(pod("stuck", nodeSelector={"only": "here"}))
        second.api.create(node("tiny", cpu="1"))
        yield first, second


def cluster_with(service, node_name):
    def current():
        [cluster] = service.query(CLUSTER)["clusters"]
        assert not cluster["stale"]
        assert cluster["nodes"]["items"] == [{"name": node_name}]
        return cluster

    return eventually(current)


def test_a_server_does_not_answer_for_another_cluster_of_the_same_name(planes, tmp_path, monkeypatch):
    first, second = planes
    with Service(tmp_path / "log", f"--kubeconfig={first.kubeconfig}", "--interval=0.3") as service:
        cluster_with(service, "roomy")
        monkeypatch.setenv("KUBECONFIG", str(first.kubeconfig))
        own = whypod("check -", input=MANIFEST)
        monkeypatch.setenv("KUBECONFIG", str(second.kubeconfig))
        other = whypod("check -", input=MANIFEST)
        patch = whypod("why stuck --all-clusters", f"--server={service.url}")
        second_server = run_whypod("serve", "--port=0")

        assert (own.exit_code, own.stderr) == (0, "")
        assert other.exit_code == 1
        assert "read directly" in other.stderr
        assert (patch.exit_code, patch.stdout) == (2, "")
        assert "another cluster than your kubeconfig's" in patch.stderr
        assert second_server.returncode == 1
        assert "has the name kind for another cluster" in second_server.stderr
        assert cluster_with(service, "roomy")["replacedAt"] is None


def test_without_namespaces_the_nodes_tell_them_apart(planes, monkeypatch):
    first, second = planes
    dump = first.kubectl("get", "nodes,pods", "-A", "-o", "json")
    assert whypod("import - --cluster=kind --whole-cluster", input=dump).exit_code == 0
    monkeypatch.setenv("KUBECONFIG", str(second.kubeconfig))

    assert "another cluster than your kubeconfig's" in whypod("pending --at=0s").stderr
    assert "another cluster than your kubeconfig's" in whypod("report --context=kind").stderr
    monkeypatch.setenv("KUBECONFIG", str(first.kubeconfig))
    assert whypod("report --context=kind").stdout.startswith("# Scheduling report")


def test_a_rebuilt_cluster_is_recorded_as_replaced(planes, tmp_path):
    first, second = planes
    kubeconfig = shutil.copy(first.kubeconfig, tmp_path / "kubeconfig")
    flags = tmp_path / "log", f"--kubeconfig={kubeconfig}", "--interval=0.3"
    with Service(*flags) as service:
        cluster_with(service, "roomy")
    shutil.copy(second.kubeconfig, kubeconfig)
    with Service(*flags) as service:
        between_runs = cluster_with(service, "tiny")
        shutil.copy(first.kubeconfig, kubeconfig)
        second.stop("apiserver")
        while_running = cluster_with(service, "roomy")

    assert while_running["uid"] == first.api.get("Namespace", "kube-system")["metadata"]["uid"] != between_runs["uid"]
    assert between_runs["replacedAt"] < while_running["replacedAt"]
    assert sum("was replaced" in gap["reason"] for gap in while_running["gaps"]["items"]) == 2
