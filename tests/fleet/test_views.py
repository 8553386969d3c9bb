import pytest

from tests.support.databases import new_store
from tests.support.objects import node
from tests.support.service import NOW, Client, put
from whypod.fleet.scope.scope import EVERYTHING


@pytest.mark.parametrize(
    ("name", "alias_for", "context"),
    [("prod", None, "prod"), ("prod", "arn", "arn"), ("prod", "in-cluster", "prod"), ("in-cluster", None, None)],
)
def test_commands_name_a_context_that_a_person_can_have(tmp_path, name, alias_for, context):
    with new_store(tmp_path) as store:
        put(store, name, NOW, node("a"))
        fleet = Client(store, clusters={name: {"context": alias_for}}).fleet

        assert fleet.request_context(EVERYTHING).cluster(name).context.kube_context == context
