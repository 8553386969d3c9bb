from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.service import NOW
from whypod.fleet import links
from whypod.kube.workloads import WorkloadKey


def test_a_link_names_what_it_shows_and_when():
    key = WorkloadKey("Deployment", "payments", "api")
    assert links.workload("prod-eu", *key, at=NOW) == (
        "/workload?cluster=prod-eu&namespace=payments&kind=Deployment&name=api&at=2026-03-01T12:00:00Z"
    )
    assert links.wait("prod-eu", 7, NOW + 5) == "/wait?cluster=prod-eu&id=7&at=2026-03-01T12:00:00.005Z"
    assert links.timeline("prod-eu") == "/taints?cluster=prod-eu"
    assert links.fleet() == "/"


@pytest.mark.parametrize("name", ["arn:aws:eks:eu-west-1:123456789012:cluster/prod", "a&at=b#c", "<x|y> (z)+*", ".."])
def test_any_name_comes_back_from_its_link(name):
    link = links.cluster(name)
    assert parse_qs(urlsplit(link).query) == {"cluster": [name]}
    assert not set(link) & set("<>|() *")
