from tests.support.custom_kinds import define_custom_kind
from tests.support.objects import node, pod
from whypod.kube.kinds import KINDS


def test_a_reset_removes_objects_wherever_etcd_keeps_them(control_plane):
    api, template = control_plane.api, {"metadata": {"labels": {"a": "b"}}, "spec": pod("made")["spec"]}
    define_custom_kind(api, KINDS["Rollout"])
    objects = [
        node("made"),
        pod("made", "made"),
        {"kind": "Rollout", "metadata": {"name": "made"}},
        {"kind": "Endpoints", "metadata": {"name": "made"}},
        {"kind": "Service", "metadata": {"name": "made"}, "spec": {"ports": [{"port": 80}]}},
        {"kind": "ReplicationController", "metadata": {"name": "made"}, "spec": {"template": template}},
        {"kind": "Ingress", "metadata": {"name": "made"}, "spec": {"rules": [{"host": "example.com"}]}},
    ]
    for each in objects:
        api.create(each)

    control_plane.reset()

    assert api.list("CustomResourceDefinition") == []
    kinds = {"Namespace", *(each["kind"] for each in objects)} - {"Rollout"}
    assert [kind for kind in kinds if api.list(kind, fieldSelector="metadata.name=made")] == []
