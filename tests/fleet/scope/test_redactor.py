import subprocess
import sys
from dataclasses import make_dataclass
from typing import Any

import pytest

from tests.fleet.scope.generated import Generated
from tests.support.databases import new_store
from tests.support.objects import api_object, facts, node, pod
from tests.support.service import NOW, Client, put
from whypod.core.errors import InvalidInputError
from whypod.fleet.cache.states import StateCache
from whypod.fleet.scope.fields import UndeclaredTextError, check_declared
from whypod.fleet.scope.redactor import Redactor
from whypod.fleet.scope.scope import EVERYTHING, RedactionPolicy
from whypod.fleet.scope.scoped_reader import ScopedReader
from whypod.history.spans import SpanFilter
from whypod.kube.base import Labels
from whypod.kube.events import Event
from whypod.kube.selectors import LabelSelector
from whypod.kube.text_types import Holds, NodeName, Public
from whypod.settings import Settings
from whypod.store.present.fleet_index import FleetIndex
from whypod.store.store import Store

HIDDEN = "details hidden by your scope"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with new_store(tmp_path_factory.mktemp("redactor")) as store:
        yield store


@pytest.fixture(scope="module")
def redactor(store):
    return Redactor(store, RedactionPolicy(hides_node_names=True, hides_taint_values=True))


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ('binding rejected on node "zeus"', HIDDEN),
        ('node "db-7.internal.example" is full', HIDDEN),
        ("did not tolerate taint dedicated=acme", HIDDEN),
        ("Insufficient cpu on zeus", HIDDEN),
        ("0/1 nodes are available: 1 Insufficient node/zeus.", f"0/1 nodes are available: 1 {HIDDEN}."),
        ("no nodes available to schedule pods", "no nodes available to schedule pods"),
        (
            "0/4 nodes are available: 1 node(s) had untolerated taint {dedicated: acme}, 2 node(s) had untolerated"
            " taint {dedicated: beta}, 1 node(s) had untolerated taint {gpu: }. preemption: 0/4 nodes are available:"
            " 4 Preemption is not helpful for scheduling.",
            "0/4 nodes are available: 3 node(s) had untolerated taint {dedicated: ***}, 1 node(s) had untolerated taint"
            " {gpu: }. preemption: 0/4 nodes are available: 4 Preemption is not helpful for scheduling.",
        ),
        (
            "0/3 nodes are available: 1 Insufficient nvidia.com/gpu, 2 zeus is reserved. preemption: not eligible"
            " due to preemptionPolicy=Never.",
            f"0/3 nodes are available: 1 Insufficient nvidia.com/gpu, 2 {HIDDEN}. preemption: not eligible due to"
            " preemptionPolicy=Never.",
        ),
        (
            '0/3 nodes are available: persistentvolumeclaim "data" not found.',
            '0/3 nodes are available: persistentvolumeclaim "data" not found.',
        ),
    ],
)
def test_a_scheduler_message_is_rebuilt_from_what_is_recognised(redactor, written, expected):
    assert redactor.redact_input(written, Holds.SCHEDULER_MESSAGE) == expected


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (
            "cannot read pods: the API server answered 500: zeus",
            f"cannot read pods: the API server answered 500: {HIDDEN}",
        ),
        ("cannot read pods: zeus is down", f"cannot read pods: {HIDDEN}"),
        ("zeus is down", HIDDEN),
        ("The cluster was not being watched.", "The cluster was not being watched."),
    ],
)
def test_a_failure_keeps_only_the_words_of_whypod(redactor, written, expected):
    assert redactor.redact_input(written, Holds.FAILURE_TEXT) == expected
    assert redactor.redact_input(expected, Holds.FAILURE_TEXT) == expected


@pytest.mark.parametrize("seed", range(5))
def test_no_generated_text_keeps_a_secret(redactor, seed):
    generated = Generated(seed)
    for _ in range(200):
        text = generated.scheduler_message()
        kinds = (Holds.SCHEDULER_MESSAGE, Holds.CLUSTER_TEXT, Holds.FAILURE_TEXT)
        events = [Event(uid="", name="", reason=reason, message=text) for reason in ("Nominated", "TriggeredScaleUp")]
        told = [*(redactor.redact_input(text, holds) for holds in kinds), *redactor.redact(events)]

        # In a caller's own input, what looks like an alias is taken for one.
        assert not generated.secrets.search(repr(told).replace("node-0123456789ab", "")), text


def test_a_nomination_names_the_alias_of_its_node(redactor):
    event = Event(uid="", name="", reason="Nominated", message="Pod should schedule on: node/zeus")
    [zeus] = redactor.redact(facts(node("zeus")))

    assert redactor.redact(event).message == f"Pod should schedule on: node/{zeus.name}"


def test_numbers_and_the_labels_of_pods_stay(redactor):
    labels = {"app.kubernetes.io/instance": "shop", "tier": "web"}
    machine, own = redactor.redact(facts(node("4711", labels={"cores": "64"}), pod("api", labels=labels)))

    assert machine.labels == {"kubernetes.io/hostname": machine.name, "cores": "64"}
    assert machine.name != "4711"
    assert own.labels == labels


def test_the_alias_of_a_label_value_finds_its_spans_in_another_process(database_url):
    policy = RedactionPolicy(hides_node_names=True, hides_taint_values=True)
    with Store.open(database_url) as store:
        put(
            store, "prod", NOW, *(node(disk, labels={"disk": disk}, taints=["a:NoSchedule"]) for disk in ("ssd", "hdd"))
        )
        [ssd] = Redactor(store, policy).redact(facts(node("ssd", labels={"disk": "ssd"})))
        wanted = SpanFilter(node_selector=LabelSelector({"disk": ssd.labels["disk"]}))
        reader = ScopedReader(
            store,
            StateCache(store, 1),
            FleetIndex(store.database, dict),
            Settings(),
            EVERYTHING,
            Redactor(store, policy),
        )

        assert [span.node_name for span in reader.taint_spans(wanted).items] == [ssd.name]


def test_what_was_shared_stays_shared(redactor):
    first, second = redactor.redact(facts(*(pod(name, nodeSelector={"disk": "ssd"}) for name in "ab")))

    assert first.spec.node_selector != {"disk": "ssd"}
    assert first.spec is second.spec


def test_every_kind_of_text_has_a_rule(redactor):
    assert set(redactor.redacting_rules) == set(Holds) - {Holds.PUBLIC}


@pytest.mark.parametrize(
    "hint", [str, str | None, list[str], Labels, dict[Public, str], dict[NodeName, int], tuple[Public, NodeName], Any]
)
def test_a_field_must_declare_its_text(hint):
    inner = make_dataclass("Inner", [("note", hint)])

    with pytest.raises(UndeclaredTextError, match=r"Inner\.note"):
        check_declared(list[make_dataclass("Outer", [("items", tuple[inner, ...] | None)])])


@pytest.mark.slow
def test_whypod_does_not_start_with_a_fact_that_declares_nothing():
    fact = "class Lease(Fact, frozen=True, kw_only=True): holder: str"
    script = f"from whypod.kube.base import Fact\n{fact}\nimport whypod.fleet.fleet"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert result.returncode == 1
    assert "Lease.holder does not say what text it holds" in result.stderr


def test_pools_that_are_named_after_nodes_cannot_go_with_hidden_names(store):
    with pytest.raises(InvalidInputError, match=r"Take kubernetes\.io/hostname out of pool_labels"):
        Client(store, pool_labels=["kubernetes.io/hostname"], scopes={"a": {"namespaces": ["a"], "node_names": False}})


def test_the_forecast_still_finds_machine_sets_and_nominated_claims(redactor):
    member = node("workers-a-x7k2p")
    member["metadata"]["annotations"] = {"machine.openshift.io/machine": "openshift-machine-api/workers-a-x7k2p"}
    nomination = Event(uid="", name="", reason="Nominated", message="Pod should schedule on: nodeclaim/spare-b4c9d")
    machine, claim, event = redactor.redact([*facts(member, api_object("NodeClaim", "spare-b4c9d")), nomination])

    assert machine.machine == "workers-a-*****"
    assert claim.name != "spare-b4c9d"
    assert event.message.endswith(f" nodeclaim/{claim.name}")
