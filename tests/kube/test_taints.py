import pytest

from whypod.kube.taints import Taint, Toleration, is_tolerated

TAINT = Taint(key="tier", value="5", effect="NoSchedule")


@pytest.mark.parametrize(
    ("fields", "tolerates"),
    [
        ({"operator": "Exists"}, True),
        ({"operator": "Exists", "effect": "NoExecute"}, False),
        ({"key": "tier", "operator": "Exists"}, True),
        ({"key": "Tier", "operator": "Exists"}, False),
        ({"key": "tier", "value": "5", "effect": "NoSchedule"}, True),
        ({"key": "tier"}, False),
        ({"key": "tier", "operator": "Equal", "value": "05"}, False),
        ({"key": "tier", "operator": "Gt", "value": "4"}, True),
        ({"key": "tier", "operator": "Gt", "value": "5"}, False),
        ({"key": "tier", "operator": "Gt", "value": "04"}, False),
        ({"key": "tier", "operator": "Lt", "value": "6"}, True),
    ],
)
def test_tolerations(fields, tolerates):
    assert is_tolerated(TAINT, [Toleration(key="other"), Toleration(**fields)]) is tolerates


def test_taints_are_shown_as_kubectl_takes_them():
    assert [str(TAINT), str(Taint(key="gpu", effect="NoExecute"))] == ["tier=5:NoSchedule", "gpu:NoExecute"]
