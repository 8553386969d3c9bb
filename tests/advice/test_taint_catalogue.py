import pytest

from tests.support.databases import new_store
from tests.support.service import Client
from whypod.advice.taint_catalogue import TRANSIENT_CATEGORIES, WELL_KNOWN, TaintCatalogue, Tolerance
from whypod.fleet.scope.scope import EVERYTHING
from whypod.kube.taints import Taint


def taint(key, value=""):
    return Taint(key=key, value=value, effect="NoSchedule")


@pytest.mark.parametrize(
    ("value", "word"), [("Ready", "spot capacity"), ("NotReady", "on-demand"), ("Disabled", "disabled")]
)
def test_a_value_can_decide_the_meaning(value, word):
    assert word in TaintCatalogue().find(taint("ccm.harness.io/spot-ready", value)).meaning


def test_a_key_can_be_a_pattern():
    assert TaintCatalogue().must_not_be_tolerated(taint("ebs.csi.aws.com/agent-not-ready"))
    assert TaintCatalogue().find(taint("dedicated")) is None


def test_every_transient_taint_forbids_tolerating_and_has_a_remedy():
    transient = [entry for entry in WELL_KNOWN if entry.category in TRANSIENT_CATEGORIES]
    assert len(transient) > 15
    assert all(entry.tolerance is Tolerance.NEVER and entry.remedy for entry in transient)


def test_the_config_file_extends_and_overrides_it(tmp_path):
    own = [
        {"key": "example.com/patching", "meaning": "being patched", "category": "drain", "tolerance": "sane"},
        {"key": "nvidia.com/gpu", "meaning": "research only"},
    ]
    with new_store(tmp_path, "db") as store:
        catalogue = Client(store, taints=own).fleet.request_context(EVERYTHING).taints
    assert catalogue.must_not_be_tolerated(taint("example.com/patching"))
    assert catalogue.find(taint("nvidia.com/gpu")).meaning == "research only"


@pytest.mark.parametrize(
    ("entry", "key", "is_forbidden"),
    [
        ({"key": "node.kubernetes.io/not-ready"}, "node.kubernetes.io/not-ready", True),
        ({"key": "karpenter.sh/*"}, "karpenter.sh/disrupted", True),
        ({"key": "ebs.csi.aws.com/agent-not-ready"}, "ebs.csi.aws.com/agent-not-ready", True),
        ({"key": "*"}, "ebs.csi.aws.com/agent-not-ready", True),
        ({"key": "karpenter.sh/*"}, "karpenter.sh/ours", False),
        ({"key": "karpenter.sh/disrupted", "category": "dedicated"}, "karpenter.sh/disrupted", False),
    ],
)
def test_an_entry_makes_a_transient_taint_tolerable_only_if_it_says_so(tmp_path, entry, key, is_forbidden):
    with new_store(tmp_path, "db") as store:
        catalogue = Client(store, taints=[entry | {"meaning": "our words"}]).fleet.request_context(EVERYTHING).taints

    assert catalogue.must_not_be_tolerated(taint(key)) == is_forbidden
    assert (catalogue.categories(key)[0] in TRANSIENT_CATEGORIES) == is_forbidden
    assert catalogue.find(taint(key)).meaning == "our words"
