from whypod.kube.catalog import Catalog
from whypod.kube.nodes import Node
from whypod.kube.policies import Service

NODE = Node(uid="1", name="web")
SHOP, BLOG = (Service(uid=namespace, name="web", namespace=namespace) for namespace in ("shop", "blog"))


def test_lookup_is_by_kind_namespace_and_name():
    catalog = Catalog([NODE, SHOP, BLOG])
    assert [catalog.get(Node, "web"), catalog.get(Service, "web", "blog")] == [NODE, BLOG]
    assert catalog.get(Service, "web") is None
    assert list(catalog.all(Service)) == [SHOP, BLOG]
    assert list(catalog.all(Service, "shop")) == [SHOP]


def test_a_change_leaves_the_original_alone_and_shares_other_kinds():
    before = Catalog([NODE, SHOP, BLOG])
    after = before.changed(removals=[SHOP.key])
    assert (list(before.all(Service)), list(after.all(Service))) == ([SHOP, BLOG], [BLOG])
    assert after.section("Node") is before.section("Node")
    assert after.section("Service") is not before.section("Service")


def test_removing_an_old_uid_spares_the_successor_of_that_name():
    successor = Node(uid="2", name="web")
    assert Catalog([NODE]).changed([successor]).changed(removals=[NODE.key]).get(Node, "web") == successor
