"""Autoscalers' objects and controllers' refusals, from the real API server through collection and the store."""

import shlex
import threading
from contextlib import closing, contextmanager

import pytest

from tests.advice.autoscaling.test_obstacles import PATCHED
from tests.advice.helpers import explain as explain_objects
from tests.ingest.live.test_access import grant
from tests.support.autoscalers import (
    SCALE_UP,
    autoscaler_status,
    cluster_api_group,
    cluster_api_node,
    event,
    failed_machine,
    machine_node,
    machine_set,
    node_claim,
    node_group,
    node_pool,
)
from tests.support.custom_kinds import define_custom_kind
from tests.support.databases import new_store
from tests.support.kube_api import Api, ApiError
from tests.support.objects import deployment, node, pod, workload
from tests.support.polling import eventually
from whypod.advice.explanation import Verdict
from whypod.core import clock
from whypod.core.time import format_time
from whypod.fleet.fleet import Fleet
from whypod.fleet.scope.scope import EVERYTHING
from whypod.ingest.collector.fleet_collector import collect_fleet
from whypod.ingest.live.targets import find_targets
from whypod.kube.events import Event
from whypod.kube.kinds import KINDS
from whypod.kube.pools import AutoscalerStatus
from whypod.settings import Settings


@contextmanager
def collecting(plane, folder, kubeconfig=None):
    """Yields a function for the newest view of the cluster."""
    stop = threading.Event()
    with new_store(folder) as store:
        targets = find_targets(str(kubeconfig or plane.kubeconfig), ())
        collector = threading.Thread(target=collect_fleet, args=(store, targets, Settings(interval=0.2), stop))
        collector.start()
        fleet = Fleet(store, Settings())

        def view():
            return fleet.request_context(EVERYTHING).cluster(plane.name)

        try:
            eventually(lambda: (record := store.reader.cluster(plane.name)) and record.as_of)
            eventually(lambda: not view().state.info.unreadable)
            yield view
        finally:
            stop.set()
            collector.join()


def test_karpenter_and_machine_sets(control_plane, tmp_path):
    api = control_plane.api
    for name in ("NodePool", "NodeClaim", "MachineSet"):
        define_custom_kind(api, KINDS[name])
    api.create(node_pool("gpu", labels={"role": "gpu"}))
    api.create(machine_set("infra", 1, labels={"role": "infra"}))
    api.create(machine_node("old", "infra"))
    for role in ("gpu", "infra"):
        api.create(pod(role, cpu="1", nodeSelector={"role": role}))

    with collecting(control_plane, tmp_path) as view:

        def explain(name):
            return view().pod("default", name).explanation()

        assert explain("gpu").outlook.sentences == [
            "Pool gpu is at zero nodes; a new one would fit if it is large enough."
        ]
        assert [each.code for each in explain("infra").findings if each.is_cause] == ["POOL_DRIFT"]
        assert explain("gpu").verdict is explain("infra").verdict is Verdict.UNSCHEDULABLE

        api.create(node_claim("gpu-x", clock.now(), labels={"role": "gpu"}))
        api.patch("MachineSet", "infra", {"spec": {"replicas": 2}}, "openshift-machine-api")
        eventually(lambda: explain("gpu").verdict is explain("infra").verdict is Verdict.AWAITING_CAPACITY)

        api.delete("NodeClaim", "gpu-x")
        eventually(lambda: explain("gpu").verdict is Verdict.UNSCHEDULABLE)


def test_events_of_each_reason_are_followed_side_by_side(control_plane, tmp_path):
    api, start = control_plane.api, clock.now() - 60_000
    subject = api.create(pod("p"))
    api.create(event(subject, "FailedScheduling", "no nodes available", start, source="default-scheduler"))
    api.create(event(subject, "FailedScheduling", "Failed to schedule pod, no", start + 1000, source="karpenter"))
    gone = api.create(event(subject, "NotTriggerScaleUp", "pod didn't trigger scale-up:", start))
    triggered = api.create(event(subject, "TriggeredScaleUp", SCALE_UP, start + 2000, until=start + 3000))

    def events(view):
        return {each.reason: each for each in view().state.catalog.all(Event)}

    with collecting(control_plane, tmp_path) as view:
        before = events(view)
        assert before.keys() == {"FailedScheduling", "NotTriggerScaleUp", "TriggeredScaleUp"}
        assert view().pod("default", "p").explanation().verdict is Verdict.AWAITING_CAPACITY

    api.delete("Event", gone["metadata"]["name"])
    api.patch("Event", triggered["metadata"]["name"], {"count": 9, "lastTimestamp": format_time(start + 9000)})
    with collecting(control_plane, tmp_path) as view:
        eventually(lambda: events(view).keys() == {"FailedScheduling", "TriggeredScaleUp"})
        api.create(event(subject, "FailedScaleUp", "out of resources", start + 20_000))
        eventually(lambda: "FailedScaleUp" in events(view))
        assert events(view)["TriggeredScaleUp"] == before["TriggeredScaleUp"]
        assert view().pod("default", "p").explanation().verdict is Verdict.UNSCHEDULABLE


def test_real_controllers_report_refusals(control_plane, tmp_path):
    api = control_plane.api
    api.create(node("a"))
    quota = {"hard": {"pods": "0"}}
    metadata = {"name": "none", "namespace": "team"}
    api.create(
        {"kind": "ResourceQuota", "metadata": metadata, "spec": quota, "status": quota | {"used": {"pods": "0"}}}
    )
    api.create(deployment("api", "team"))
    api.create(workload("StatefulSet", "db", "team"))
    api.create(deployment("urgent", priorityClassName="absent"))
    control_plane.start_controllers(["deployment", "replicaset", "statefulset"])

    with collecting(control_plane, tmp_path) as view:

        def refusal(*key):
            explanation = eventually(
                lambda: (found := view().workload(*key).explanation()).verdict is Verdict.REFUSED and found
            )
            [cause] = [each for each in explanation.findings if each.is_cause]
            assert cause.code == "ADMISSION_REFUSED"
            return cause.message

        assert "ResourceQuota none is 1 short of pods" in refusal("Deployment", "team", "api")
        assert "ResourceQuota none is 1 short of pods" in refusal("StatefulSet", "team", "db")
        assert "absent" in refusal("Deployment", "default", "urgent")


def test_the_documented_role_opens_only_the_status_and_its_heartbeat_stores_nothing(control_plane, tmp_path):
    api, path = control_plane.api, "/api/v1/namespaces/kube-system/configmaps"
    grant(control_plane)
    api.create(autoscaler_status(node_group("gpu", 1)))
    api.create({"kind": "ConfigMap", "metadata": {"name": "other", "namespace": "kube-system"}})
    api.create({"kind": "ConfigMap", "metadata": {"name": "cluster-autoscaler-status"}})
    by_name = {"fieldSelector": "metadata.name=cluster-autoscaler-status"}
    other = {"fieldSelector": "metadata.name=other"}
    refused = [
        (path, {}),
        (path, {"watch": "true"}),
        (path, other),
        (path, other | {"watch": "true"}),
        (f"{path}/other", {}),
        ("/api/v1/configmaps", by_name),
        ("/api/v1/namespaces/default/configmaps", by_name),
    ]
    with closing(Api(control_plane.server, control_plane.ca_file, control_plane.reader_token)) as reader:
        assert len(eventually(lambda: reader.request("GET", path, params=by_name))["items"]) == 1
        for where, query in refused:
            with pytest.raises(ApiError) as error:
                reader.request("GET", where, params=query)
            assert error.value.status == 403
    kubeconfig = tmp_path / "kubeconfig"
    kubeconfig.write_text(
        control_plane.kubeconfig.read_text().replace(control_plane.admin_token, control_plane.reader_token)
    )

    with collecting(control_plane, tmp_path, kubeconfig) as view:
        for beat in range(1, 21):
            status = autoscaler_status(node_group("gpu", 2 if beat == 20 else 1), probed_at=beat * 10_000)
            api.request("PUT", f"{path}/cluster-autoscaler-status", status)
        eventually(lambda: next(view().state.catalog.all(AutoscalerStatus)).groups[0].target == 2)

        versions = view().context.history.earlier("AutoscalerStatus", "", "cluster-autoscaler-status", clock.now())
        assert [each.fact.groups[0].target for each in versions] == [2, 1]


@pytest.mark.parametrize("version", KINDS["MachineDeployment"].api_versions)
def test_cluster_api_and_auto_mode_are_collected(control_plane, tmp_path, version):
    api = control_plane.api
    for name in ("MachineDeployment", "MachinePool", "ClusterApiMachineSet", "ClusterApiMachine"):
        define_custom_kind(api, KINDS[name], version)
    api.create(cluster_api_node("a", "control-plane", cpu="1"))
    for name, kind in {"ml": "MachineDeployment", "web": "MachinePool", "db": "ClusterApiMachineSet"}.items():
        group = cluster_api_group(name, 1, kind=kind, max_size=3, cpu="4", labels=f"team={name}")
        api.create(group | {"apiVersion": version})
    subject = api.create(pod("p", cpu="2", nodeSelector={"team": "ml"}))

    with collecting(control_plane, tmp_path) as view:

        def outlook():
            return view().pod("default", "p").explanation().outlook

        assert [each.pool for each in outlook().prospects] == ["ml", "db", "web"]
        assert outlook().coming == "MachineDeployment ml wants 1 node and has 0; the next one will fit."

        machine = failed_machine("ml-a", clock.now(), "ClusterApiMachine", "fleet", failureMessage="no image")
        api.create(machine | {"apiVersion": version})
        api.create(event(subject, "FailedScheduling", "no", clock.now(), source="eks-auto-mode/compute"))
        eventually(lambda: len(outlook().sentences) == 2)
        assert outlook().sentences == [
            "MachineDeployment ml cannot add a node for it: Machine ml-a has failed (no image).",
            "EKS Auto Mode will not add a node: no.",
        ]


def test_the_commands_that_patch_a_pool_apply_and_remove_the_obstacle(control_plane):
    api = control_plane.api
    for name in ("NodePool", "MachineSet", "MachineDeployment"):
        define_custom_kind(api, KINDS[name])

    for situation, (objects, _, _) in PATCHED.items():
        subject, pool, *others = objects
        api.create(pool)
        before = explain_objects(*objects)
        [command] = before.fixes[0].commands

        control_plane.kubectl(*shlex.split(command)[1:])

        name, namespace = pool["metadata"]["name"], pool["metadata"].get("namespace", "default")
        resource = api.resource(pool["kind"], pool["apiVersion"])
        patched = api.get(resource, name, namespace)
        after = explain_objects(subject, patched, *others).outlook
        # A static pool stays static, and makes the nodes that it now lacks.
        assert after.best.may_help or patched["spec"]["replicas"] == pool["spec"]["replicas"] + 1, situation
        api.delete(resource, name, namespace)
