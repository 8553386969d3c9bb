"""Real controllers are refused by a real quota, and every front end tells of a workload that has no pod."""

import base64
import json

import httpx
from httpx_sse import connect_sse

from tests.cli.client.asking import column, whypod
from tests.support.control_plane import write_kubeconfig
from tests.support.databases import new_sqlite_url
from tests.support.objects import api_object, deployment, node
from tests.support.polling import eventually
from tests.support.receiver import Receiver
from tests.support.service import Service

PATIENCE = 90
RULE = {"destinations": ["hook"], "stuck_minutes": 0.025, "recovery_minutes": 0}
RECORDS = """{
  stagePeriods(filter: {stage: REFUSED}) { unrecordedClusters items { workloadName cause explanation { verdict } } }
  reports { stages(groupBy: [CAUSE, DETAIL]) { items { group { cause detail } workloadCount totalSeconds } } }
  waits { totalCount }
}"""


def test_a_deployment_that_its_quota_refuses(control_plane, tmp_path):
    api, kubectl, config = control_plane.api, control_plane.kubectl, tmp_path / "config.yaml"
    api.create(node("a"))
    api.create(api_object("ResourceQuota", "none", spec={"hard": {"pods": "0"}}))
    control_plane.start_controllers(["deployment", "replicaset", "resourcequota"])
    eventually(lambda: kubectl("get", "quota", "none", "-o", "jsonpath={.status.used.pods}") == "0", PATIENCE)
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", control_plane)
    flags = "--kubeconfig", kubeconfig, "--interval=0.2", f"--database-url={new_sqlite_url(tmp_path)}"

    with Receiver() as receiver:
        hooks = {"hook": {"type": "webhook", "url": receiver.url, "secret": base64.b64encode(bytes(32)).decode()}}
        config.write_text(json.dumps({"notifications": {"destinations": hooks, "rules": {"all": RULE}}}))
        with Service(tmp_path / "whypod.log", *flags, "--config", config) as service, httpx.Client(timeout=90) as http:
            eventually(lambda: not service.query("{ waits { staleClusters } }")["waits"]["staleClusters"], PATIENCE)
            request = {"query": "subscription { stageEvents { kind period { workloadName stage cause } } }"}
            with connect_sse(http, "POST", f"{service.url}/graphql", json=request) as source:
                frames = source.iter_sse()
                next(frames)
                events = (frame.json()["data"]["stageEvents"] for frame in frames if frame.data)
                api.create(deployment("cart", replicas=2))
                period = {"workloadName": "cart", "stage": "REFUSED", "cause": "QUOTA"}
                assert next(events) == {"kind": "STARTED", "period": period}
                eventually(lambda: receiver.received, PATIENCE)

                listed = service.query("{ pendingWorkloads { items { name stage holds { podCount } } } }")
                assert listed["pendingWorkloads"]["items"] == [
                    {"name": "cart", "stage": "REFUSED", "holds": [{"podCount": 2}]}
                ]
                assert "default/cart" in service.request("GET", "/api/v1/pending?format=text&stage=REFUSED").text
                assert "default/cart" in service.request("GET", "/?stage=REFUSED").text
                assert "default/cart" not in service.request("GET", "/?stage=QUEUED").text
                metric = 'whypod_waiting_workloads{cluster="test",stage="REFUSED"} 1.0'
                assert metric in service.request("GET", "/metrics").text
                assert column(whypod("pending --stage refused --kubeconfig", kubeconfig), "NAME") == ["deployment/cart"]

                kubectl("scale", "deployment", "cart", "--replicas=0")
                assert next(events) == {"kind": "ENDED", "period": period}
                eventually(lambda: len(receiver.received) == 2, PATIENCE)
            records = service.query(RECORDS)
            spreadsheet = service.request("GET", "/api/v1/reports/stages.csv?group_by=stage,cause,detail").text

    assert [each.json["type"] for each in receiver.received] == ["workload.stuck", "workload.recovered"]
    assert "quota" in receiver.received[0].json["data"]["summary"].lower()
    item = {"workloadName": "cart", "cause": "QUOTA", "explanation": {"verdict": "REFUSED"}}
    assert records["stagePeriods"] == {"unrecordedClusters": [], "items": [item]}
    [total] = records["reports"]["stages"]["items"]
    assert total["group"] == {"cause": "QUOTA", "detail": "none"}
    assert (total["workloadCount"], total["totalSeconds"] > 0) == (1, True)
    assert ",QUOTA,none,1," in spreadsheet
    assert records["waits"]["totalCount"] == 0
