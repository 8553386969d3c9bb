"""Headroom and scaling count other teams' pods, and name none of them."""

import pytest

from tests.fleet.scope.neighbours import HOST, NAMESPACE, THEIRS, VALUE
from tests.fleet.scope.test_every_route import _command

pytestmark = pytest.mark.slow

SCALED = """query($name: String!) { cluster(name: "prod") { whatIf(changes: [{scale: {name: $name, replicas: 9}}]) {
  summary scalings { limitedBy { name message } }
} } }"""


def what_if(caller, text):
    return caller.request("POST", "/api/v1/what-if", params={"cluster": "prod"}, content=text)


def answers(caller):
    """The headroom of each of our workloads, and what comes of scaling it, alone and after changes to nodes."""
    page = caller.request("GET", "/api/v1/capacity", params={"cluster": "prod", "namespace": "shop"})
    yield page
    for name in (each["name"] for each in page.json()["items"] if each["headroom"]):
        yield what_if(caller, f"scale shop/{name} to 9")
        yield what_if(caller, f"drain pool=victim then scale shop/brief to 3 then scale shop/{name} to 9")
        yield caller.request("POST", "/graphql", json={"query": SCALED, "variables": {"name": name}})
        yield caller.request("POST", "/chat/team/command", data=_command(f"whatif scale shop/{name} to 9 in prod"))


def text_for(member, scope):
    responses = list(answers(member(scope, chat={"team": {"type": "mattermost", "secret": "secret", "scope": scope}})))
    assert [each.text for each in responses if each.is_error or '"errors"' in each.text] == []
    assert [each.text for each in responses[1:] if "would run" not in each.text] == []
    return "\n".join(each.text for each in responses)


def test_the_whole_fleet_sees_whose_pods_limit_a_workload(member):
    assert THEIRS in text_for(member, "all")


@pytest.mark.parametrize(("scope", "words"), [("shop", [THEIRS]), ("redacted", [THEIRS, HOST, f"={VALUE}"])])
def test_a_scope_sees_no_other_teams_names(member, scope, words):
    text = text_for(member, scope)

    assert [word for word in words if word in text] == []


@pytest.mark.parametrize("path", ["{}", f"{NAMESPACE}/{{}}", "deployment/{}"])
def test_another_teams_workload_is_answered_like_one_that_does_not_exist(member, path):
    caller = member("shop")

    def said(name):
        named = path.format(name)
        responses = [
            caller.request("GET", "/api/v1/capacity", params={"name": named}),
            caller.request("POST", "/api/v1/what-if", content=f"scale {named} to 2"),
            what_if(caller, f"scale {named} to 2"),
        ]
        return [(each.status_code, each.text.replace(name, "NAME")) for each in responses]

    assert said(f"{THEIRS}-web") == said(f"{THEIRS}-wob")
