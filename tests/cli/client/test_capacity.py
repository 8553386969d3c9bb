"""`whypod capacity`, and scaling in `whypod what-if`."""

import pytest

from tests.cli.client.asking import column, data, kubeconfig, whypod
from tests.support.objects import deployment, node
from tests.support.service import NOW, put


@pytest.fixture(autouse=True)
def shop(store, tmp_path, monkeypatch):
    """A node with four CPUs. The context's namespace is shop."""
    workloads = (
        deployment("api", "shop", cpu="1"),
        deployment("api", "blog", cpu="2"),
        deployment("web", "shop", cpu="3"),
    )
    put(store, "eu", NOW, node("a"), *workloads)
    monkeypatch.setenv("KUBECONFIG", kubeconfig(tmp_path / "kubeconfig", "eu", eu="shop"))


def test_a_name_means_the_workload_in_the_contexts_namespace():
    assert whypod("capacity api").stdout.startswith("Deployment shop/api in eu has room for 4 more replicas.")
    assert data("capacity blog/api")["items"][0]["headroom"]["replicas"] == 2


def test_without_a_name_the_namespaces_workloads_are_listed():
    assert column(whypod("capacity"), "MORE") == ["4", "1"]
    assert column(whypod("capacity -A"), "MORE") == ["2", "4", "1"]


def test_what_if_takes_kubectls_scale():
    [scaling] = data("what-if scale deploy/api --replicas=9 -n blog")["scalings"]

    assert (scaling["placedReplicas"], scaling["limitedBy"]["rule"]) == (2, "NODE_RESOURCES_FIT")
