import pytest

from whypod.advice.lookalikes import lookalike, resemblance


@pytest.mark.parametrize(
    ("written", "actual", "how"),
    [
        ("key1", "keyl", "digit 1 for letter l"),
        ("pr0d", "prod", "digit 0 for letter o"),
        ("disk_type", "disk-type", "'_' for '-'"),
        ("Dedicated", "dedicated", "letter case differs"),
        ("node-role.kubernetes.io/master", "node-role.kubernetes.io/control-plane", "another name for the same thing"),
        ("beta.kubernetes.io/arch", "kubernetes.io/arch", "a beta label"),
        ("failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone", "a beta label"),
        ("zone", "topology.kubernetes.io/zone", "the prefix differs"),
        ("genral", "general", "probably a typo"),
        ("paymnets", "payments", "probably a typo"),
    ],
)
def test_slips_are_named(written, actual, how):
    assert resemblance(written, actual) == how


@pytest.mark.parametrize(
    ("written", "actual"),
    [
        ("same", "same"),
        ("zone-a", "zone-b"),
        ("eu-west-1a", "eu-west-1b"),
        ("worker-1", "worker-2"),
        ("ssd", "hdd"),
        ("gpu", "cpu"),
        ("Ready", "NotReady"),
        ("node.example.com/gpu", "node.example.com/cpu"),
        ("", "true"),
    ],
)
def test_names_that_are_meant_to_differ_are_not_slips(written, actual):
    assert resemblance(written, actual) is None


def test_the_nearest_of_several_is_chosen():
    assert lookalike("production", ["productoins", None, "Production", "staging"])[0] == "Production"
