"""What happened, asked of `whypod serve` after the pods and their node are gone."""

from tests.support.control_plane import write_kubeconfig
from tests.support.databases import new_sqlite_url
from tests.support.objects import deployment, node, pod
from tests.support.polling import eventually
from tests.support.service import Service

PATIENCE = 90
WAITS = """{ waits(filter: {workloadName: "checkout"}) { staleClusters items {
  workloadKind outcome nodeName pool overlapsGap reportedMessage cause { code detail }
  explanation { verdict summary }
} } }"""
EVICTIONS = """{
  evictions { items { podName workloadName nodeName taint { text } } }
  taintHistory { items { taint { key } endedAt blockedWaits { totalCount } evictions { totalCount } } }
}"""


def test_stuck_rollout_and_eviction_are_found_by_workload_name(control_plane, tmp_path):
    api, kubectl = control_plane.api, control_plane.kubectl
    api.create(node("shop-1", labels={"pool": "shop"}))
    api.create(node("other-1", labels={"pool": "other"}))
    api.create(pod("bystander", on="other-1"))
    control_plane.start_controllers()
    control_plane.start_scheduler()
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", control_plane)
    flags = "--kubeconfig", kubeconfig, "--interval=0.3", f"--database-url={new_sqlite_url(tmp_path)}"

    with Service(tmp_path / "whypod.log", *flags) as service:

        def waits():
            return service.query(WAITS)["waits"]

        eventually(lambda: not waits()["staleClusters"], PATIENCE)
        kubectl("taint", "node", "--selector=pool=shop", "maintenance=yes:NoSchedule")
        api.create(deployment("checkout", replicas=2, nodeSelector={"pool": "shop"}))
        eventually(lambda: [each["outcome"] for each in waits()["items"]] == [None, None], PATIENCE)
        kubectl("taint", "node", "--selector=pool=shop", "maintenance-")
        eventually(lambda: all(each["spec"].get("nodeName") for each in api.list("Pod", "default")), PATIENCE)
        api.delete("Deployment", "checkout")
        api.delete_all("ReplicaSet", "default")
        kubectl("delete", "pods", "--selector=app=checkout", "--force")
        api.delete("Node", "shop-1")
        kubectl("taint", "node", "other-1", "evacuate:NoExecute")
        eventually(lambda: service.query(EVICTIONS)["evictions"]["items"], PATIENCE)

        assert (
            service.query('{ cluster(name: "test") { nodes { totalCount } } }')["cluster"]["nodes"]["totalCount"] == 1
        )
        first, second = waits()["items"]
        for wait in (first, second):
            assert wait["cause"] == {"code": "TAINT", "detail": "maintenance=yes:NoSchedule"}
            assert (wait["workloadKind"], wait["outcome"], wait["nodeName"]) == ("Deployment", "PLACED", "shop-1")
            assert (wait["pool"], wait["overlapsGap"]) == ("shop", False)
            assert "untolerated taint" in wait["reportedMessage"]
            assert wait["explanation"]["verdict"] == "UNSCHEDULABLE"
            assert "maintenance=yes:NoSchedule" in wait["explanation"]["summary"]
        found = service.query(EVICTIONS)
        [eviction] = found["evictions"]["items"]
        assert (eviction["podName"], eviction["nodeName"]) == ("bystander", "other-1")
        assert eviction["taint"] == {"text": "evacuate:NoExecute"}
        assert {
            each["taint"]["key"]: (each["blockedWaits"]["totalCount"], each["evictions"]["totalCount"])
            for each in found["taintHistory"]["items"]
        } == {"maintenance": (2, 0), "evacuate": (0, 1)}
