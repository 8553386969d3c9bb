from random import Random

import pytest

from whypod.advice.text.lookalikes import NameIndex, lookalike, resemblance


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
        ("payment-eu", "payments-eu", "probably a typo"),
        ("nodepool", "node-pool", "probably a typo"),
        ("paymnets", "payments", "probably a typo"),
        ("wbe", "web", "probably a typo"),
        ("team-dve", "team-dev", "probably a typo"),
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
        ("team-a-prod", "team-b-prod"),
        ("payments-eu", "payments-us"),
        ("general-cpu", "general-gpu"),
        ("workers-arm64", "workers-amd64"),
        ("m5.xlarge", "c5.xlarge"),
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


def test_the_index_finds_what_comparing_with_every_name_does():
    random = Random(1)
    stems = [
        "master",
        "control-plane",
        "amd64",
        "x86_64",
        "yes",
        "true",
        "zone-a",
        "worker-12",
        "pr0d",
        "payments",
        "é",
    ]
    prefixes = ["", "", "node-role.kubernetes.io/", "beta.kubernetes.io/", "a/"]

    def slipped():
        letters = list(random.choice(prefixes) + random.choice(stems))
        for _ in range(random.randrange(4)):
            at, letter = random.randrange(len(letters) + 1), random.choice("abelo015Z_.-/")
            swapped = letters[at : at + 2][::-1]
            letters[at : at + 2] = random.choice(
                [swapped, [letter, *swapped[::-1]], swapped[:1], [letter, *swapped[:1]]]
            )
        return "".join(letters)

    ways = set()
    for _ in range(150):
        names = [None, *(slipped() for _ in range(20))]
        index = NameIndex(names)
        for written in (slipped() for _ in range(20)):
            expected = lookalike(written, names)
            assert index.lookalike(written) == expected, (written, names)
            ways.add(expected and expected[1])

    assert ways > {None, "probably a typo", "the prefix differs", "a beta label", "another name for the same thing"}
