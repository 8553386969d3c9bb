"""Sample workloads that run well, but depend on one node or one zone, or could not be rolled out."""

from msgspec.structs import replace

from whypod.demo.apps import app
from whypod.demo.cluster import SimulatedCluster
from whypod.demo.simulation import Incident
from whypod.kube.nodes import HOSTNAME_LABEL
from whypod.kube.podspec import Affinity, ClaimSpec, PodAffinity, PodAffinityTerm, ResourceRequirements
from whypod.kube.selectors import LabelSelector


def deploy_fragile_apps(cluster: SimulatedCluster) -> Incident:
    # Each of the pool's three nodes has a replica, which keeps the next revision's first pod away.
    apart = Affinity(pod_anti_affinity=PodAffinity((PodAffinityTerm(HOSTNAME_LABEL, LabelSelector({"app": "tally"})),)))
    cluster.create(app("Deployment", "analytics/tally", 3, "50m", "64Mi", "data", affinity=apart))

    disk = ClaimSpec(access_modes=("ReadWriteOnce",), resources=ResourceRequirements({"storage": "10Gi"}))
    notebook = app("StatefulSet", "analytics/notebook", 1, "50m", "64Mi", "general")
    cluster.create(replace(notebook, claim_templates={"work": disk}))

    licences = app("Deployment", "analytics/licence-server", 1, "50m", "64Mi", "data")
    assert licences.template
    on_one_node = {HOSTNAME_LABEL: cluster.nodes("data")[0].labels[HOSTNAME_LABEL]}
    cluster.create(replace(licences, template=replace(licences.template, node_selector=on_one_node)))
    yield 0
