"""The ranks and scores as of a binding, against those that the real scheduler logged for it."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.e2e.test_autoscaled_clusters import collecting
from tests.scheduler.score_log import attempts_in
from tests.support.objects import claim, node, node_term, pod, spread, storage_class, volume
from tests.support.polling import eventually
from whypod.advice.why_not import NodeOutcome, WhyNot
from whypod.kube.nodes import HOSTNAME_LABEL

NODES = [
    node("n-small", cpu="2", memory="8Gi", zone="x"),
    node("n-large", cpu="8", memory="16Gi", zone="x"),
    node("n-spot", zone="y", taints=["spot:PreferNoSchedule"]),
    node("n-ssd", zone="y", labels={"disk": "ssd"}),
    node("n-kept", zone="y", taints=["kept:NoSchedule"]),
]
NAMES = [each["metadata"]["name"] for each in NODES]
SSD = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 9, "preference": node_term("disk", "Exists")}]}
SPREAD = {"topologySpreadConstraints": [spread({"app": "web"}, whenUnsatisfiable="ScheduleAnyway")]}
PODS = [
    pod("plain", cpu="1", memory="1Gi"),
    pod("large", cpu="3", memory="2Gi"),
    pod("prefers", cpu="500m", affinity={"nodeAffinity": SSD}),
    *(pod(f"web-{number}", labels={"app": "web"}, cpu="300m", memory="3Gi", **SPREAD) for number in range(3)),
    pod("stores", cpu="100m", claims=["data"]),
]
BURST = [pod(f"burst-{number}", cpu=f"{100 + 20 * number}m", memory="500Mi") for number in range(12)]
STORAGE = [
    storage_class("local", "kubernetes.io/no-provisioner"),
    claim("data", storageClassName="local"),
    *(volume(name, terms=[node_term(HOSTNAME_LABEL, "In", name)], storageClassName="local") for name in NAMES[:3]),
]


def test_ranks_and_scores_are_the_schedulers_long_after_the_binding(control_plane, tmp_path):
    api = control_plane.api
    for obj in (*NODES, *STORAGE):
        api.create(obj)
    control_plane.start_controllers(["persistentvolume-binder"])
    control_plane.start_scheduler("--vmodule=schedule_one=10", "--secure-port=0")

    with collecting(control_plane, tmp_path) as view:
        for each in PODS:
            name = api.create(each)["metadata"]["name"]
            eventually(lambda name=name: (found := view().pod("default", name)) and found.pod.node_name)
        with ThreadPoolExecutor(len(BURST)) as threads:
            list(threads.map(api.create, BURST))
        eventually(lambda: sum(bool(each.node_name) for each in view().state.pods) == len(PODS + BURST))
        for name in NAMES:
            api.patch("Node", name, {"spec": {"taints": [{"key": "later", "effect": "NoSchedule"}]}})
        eventually(lambda: all(each.taints and each.taints[0].key == "later" for each in view().all_nodes()))

        logged = {each.pod: each for each in attempts_in(control_plane.log("scheduler").read_text()) if each.scores}
        assert len(logged) == len(PODS + BURST)
        for name, attempt in logged.items():
            totals = Counter()
            for scores in attempt.scores.values():
                totals.update(scores)
            answer = WhyNot(view().pod(*name.split("/")).explanation(), "n-")
            choice, fitting = answer.choice, [each for each in answer.nodes if each.scored_row is not None]

            assert not answer.approximate
            assert {each.node_name: choice.ranking.totals[each.scored_row] for each in fitting} == totals, name
            for each in fitting:
                place = 1 + sum(total > totals[each.node_name] for total in totals.values())
                assert choice.rank_of(each.scored_row) == place
                assert each.outcome is NodeOutcome.FITS or place == 1
