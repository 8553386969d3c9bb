"""What one failing root field does to the others, as the manual describes it."""

from tests.support.manual import example
from tests.support.objects import node
from tests.support.service import NOW, Client, put
from whypod.store.store import Store


def test_an_unknown_cluster_nulls_only_its_own_isolated_field(sqlite_url):
    with Store.open(sqlite_url) as store:
        put(store, "prod-eu", NOW, node("a"))
        client, query = Client(store), example("graphql.md", "isolated")
        fleet = {"clusters": [{"name": "prod-eu"}]}

        assert client.query(query) == {"stuck": {"pendingWorkloads": {"totalCount": 0}}, "fleet": fleet}
        answer = client.answer(query, cluster="prod-ue")
        assert answer["data"] == {"stuck": None, "fleet": fleet}
        assert [(each["path"], each["extensions"]["code"]) for each in answer["errors"]] == [
            (["stuck", "pendingWorkloads"], "NOT_FOUND")
        ]

        bare = '{ clusters { name } %s(filter: {clusters: "prod-ue"}) { totalCount } }'
        assert client.answer(bare % "waits")["data"] is None
        assert client.answer(bare % "stagePeriods")["data"] == fleet | {"stagePeriods": None}
