import json

import pytest

from tests.support.objects import node_term
from tests.support.schedulers import added_affinity, profile, scheduler_config
from whypod.core.errors import InvalidInputError
from whypod.kube.decoding.schedulers import read_profiles
from whypod.kube.schedulers import SchedulerProfile

ARGS = "profiles[0].pluginConfig[0].args"
CONSTRAINT = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}


def listing(*constraints):
    return scheduler_config(profile(PodTopologySpread={"defaultingType": "List", "defaultConstraints": constraints}))


def scoring(**strategy):
    return scheduler_config(profile(NodeResourcesFit={"scoringStrategy": strategy}))


BAD_FILES = [
    (scheduler_config(kind="Policy"), "kind"),
    (scheduler_config(apiVersion="v1"), "apiVersion"),
    (scheduler_config(profile=[]), "profile"),
    (scheduler_config(percentageOfNodesToScore=101), "percentageOfNodesToScore"),
    (scheduler_config(profile(), profile()), "profiles"),
    (scheduler_config(profile(), {}), "profiles[1].schedulerName"),
    (scheduler_config(profile(plugins={"filters": {}})), "profiles[0].plugins.filters"),
    (
        scheduler_config(profile(plugins={"score": {"disabled": ["ImageLocality"]}})),
        "profiles[0].plugins.score.disabled[0]",
    ),
    (scheduler_config(profile(NodeAffinity={"addedAffinity": {"required": {}}})), f"{ARGS}.addedAffinity.required"),
    (scheduler_config(profile(NodeAffinity=added_affinity(node_term("a", "In")))), "matchExpressions[0]"),
    (scheduler_config(profile(PodTopologySpread={"defaultConstraints": [CONSTRAINT]})), f"{ARGS}.defaultingType"),
    (listing(CONSTRAINT | {"maxSkew": 0}), f"{ARGS}.defaultConstraints[0].maxSkew"),
    (listing(CONSTRAINT | {"labelSelector": {}}), f"{ARGS}.defaultConstraints[0].labelSelector"),
    (listing(CONSTRAINT, CONSTRAINT), f"{ARGS}.defaultConstraints"),
    (scoring(type="mostAllocated"), f"{ARGS}.scoringStrategy.type"),
    (scoring(type="MostAllocated", resources=[{"name": "cpu", "weight": 101}]), "resources[0].weight"),
    (scoring(type="RequestedToCapacityRatio"), "requestedToCapacityRatio.shape"),
    (scheduler_config(profile(NodeResourcesFit={"ignoredResourceGroups": ["a/b"]})), "ignoredResourceGroups[0]"),
    (scheduler_config(profile(DynamicResources={"bindingTimeout": "soon"})), f"{ARGS}.bindingTimeout"),
    (scheduler_config(profile(DynamicResources={"bindingTimeout": "500ms"})), f"{ARGS}.bindingTimeout"),
    (scheduler_config(extenders=[{"managedResource": []}]), "extenders[0].managedResource"),
]


@pytest.mark.parametrize(("config", "field"), BAD_FILES, ids=[field for _, field in BAD_FILES])
def test_bad_file_names_the_field(config, field):
    with pytest.raises(InvalidInputError) as raised:
        read_profiles(json.dumps(config).encode())

    assert str(raised.value).partition(": ")[0].endswith(field)


def test_file_without_profiles_is_the_default_profile():
    text = b"""
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    clientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf}
    leaderElection: {leaderElect: true}
    profiles:
    """

    assert read_profiles(text) == (SchedulerProfile(),)


def test_extenders_address_and_key_are_not_kept():
    extender = {"urlPrefix": "https://user:hunter2@extender.example", "tlsConfig": {"keyData": "hunter2"}}

    [read] = read_profiles(json.dumps(scheduler_config(extenders=[extender])).encode())

    assert len(read.extenders) == 1
    assert "hunter2" not in repr(read)
