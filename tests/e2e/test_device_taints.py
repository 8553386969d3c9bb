"""A real control plane allocates, taints and evicts, and the service records what each device taint did."""

from tests.cli.client.asking import column, whypod
from tests.support.control_plane import write_kubeconfig
from tests.support.databases import new_sqlite_url
from tests.support.device_taints import gpu_slice, taint_rule
from tests.support.devices import (
    GATES_OF_1_36,
    TAINT_RULES_API,
    claiming,
    device_class,
    resource_claim,
)
from tests.support.objects import node, pod
from tests.support.polling import eventually
from tests.support.service import Service

PATIENCE = 90
XID, REPAIR = "example.com/xid=79:NoSchedule", "example.com/repair:NoExecute"
HISTORY = """{ taintHistory(filter: {devices: true}) { staleClusters items {
  taint { text } device { name } nodeName ruleName lastSeenAbsentAt endReason
  evictions { items { podName } } blockedWaits { items { podName } }
} } }"""


def test_a_driver_and_a_rule_taint_devices(control_plane, tmp_path):
    api = control_plane.api
    control_plane.start_apiserver(GATES_OF_1_36, TAINT_RULES_API)
    control_plane.start_scheduler(GATES_OF_1_36)
    control_plane.start_controllers(["device-taint-eviction-controller"], GATES_OF_1_36)
    for each in (node("a"), device_class(), gpu_slice("a", None, XID), resource_claim("first")):
        api.create(each)
    api.create(pod("trainer", resourceClaims=claiming("first")))
    eventually(lambda: api.get("Pod", "trainer")["spec"].get("nodeName"), PATIENCE)
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", control_plane)
    flags = "--kubeconfig", kubeconfig, "--interval=0.2", f"--database-url={new_sqlite_url(tmp_path)}"

    with Service(tmp_path / "whypod.log", *flags) as service:

        def spans():
            return {each["taint"]["text"]: each for each in service.query(HISTORY)["taintHistory"]["items"]}

        eventually(lambda: XID in spans() and not service.query(HISTORY)["taintHistory"]["staleClusters"], PATIENCE)
        for each in (resource_claim("second"), pod("waiting", resourceClaims=claiming("second"))):
            api.create(each)
        eventually(lambda: spans()[XID]["blockedWaits"]["items"] == [{"podName": "waiting"}], PATIENCE)
        api.create(taint_rule("repair", REPAIR, pool="a", device="gpu-0") | {"apiVersion": "resource.k8s.io/v1alpha3"})
        eventually(lambda: spans().get(REPAIR, {}).get("evictions", {}).get("items"), PATIENCE)
        standing = whypod("taints --devices --kubeconfig", kubeconfig)
        control_plane.kubectl("delete", "devicetaintrule", "repair")
        eventually(lambda: spans()[REPAIR]["endReason"], PATIENCE)
        xid, repair = spans()[XID], spans()[REPAIR]
        of_nodes = service.query("{ taintHistory { totalCount } evictions { totalCount } }")

    assert (xid["device"], xid["ruleName"], xid["lastSeenAbsentAt"]) == ({"name": "gpu-1"}, None, None)
    assert (repair["device"], repair["nodeName"], repair["ruleName"]) == ({"name": "gpu-0"}, "a", "repair")
    assert (repair["endReason"], repair["evictions"]["items"]) == ("REMOVED", [{"podName": "trainer"}])
    assert column(standing, "ON") == ["gpu.example.com/a/gpu-0", "gpu.example.com/a/gpu-1"]
    assert of_nodes == {"taintHistory": {"totalCount": 0}, "evictions": {"totalCount": 0}}
