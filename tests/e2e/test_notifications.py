"""A real scheduler refuses real pods, and `whypod serve` tells a webhook and a subscriber."""

import base64
import hmac
import json
import os
import signal

import httpx
from httpx_sse import connect_sse

from tests.support.control_plane import write_kubeconfig
from tests.support.databases import new_sqlite_url
from tests.support.objects import deployment, node, pod_of
from tests.support.polling import eventually
from tests.support.processes import children_of
from tests.support.receiver import Receiver
from tests.support.service import Service

PATIENCE = 90
KEY = b"a key of more than 24 bytes"
RULE = {
    "destinations": ["hook"],
    "events": ["stuck", "recovered", "uncatalogued_taint"],
    "stuck_minutes": 0.025,
    "recovery_minutes": 0,
    "gather_seconds": 0,
}


def test_a_taint_a_stuck_workload_and_its_recovery(control_plane, tmp_path):
    api, kubectl, config = control_plane.api, control_plane.kubectl, tmp_path / "config.yaml"
    api.create(node("shop-1", labels={"pool": "shop"}))
    control_plane.start_scheduler()
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", control_plane)
    flags = "--kubeconfig", kubeconfig, "--interval=0.2", f"--database-url={new_sqlite_url(tmp_path)}"
    flags += ("--processes=2",)

    with Receiver() as receiver:
        hook = {"type": "webhook", "url": receiver.url, "secret": base64.b64encode(KEY).decode()}
        notifications = {"destinations": {"hook": hook}, "rules": {"all": RULE}}
        config.write_text(json.dumps({"public_url": "https://whypod.example/", "notifications": notifications}))
        with Service(tmp_path / "whypod.log", *flags, "--config", config) as service, httpx.Client(timeout=90) as http:
            eventually(lambda: not service.query("{ waits { staleClusters } }")["waits"]["staleClusters"], PATIENCE)
            request = {"query": "subscription { waitEvents { kind wait { cause { detail } } } }"}
            with connect_sse(http, "POST", f"{service.url}/graphql", json=request) as source:
                frames = source.iter_sse()
                next(frames)
                kubectl("taint", "node", "shop-1", "maintenance=yes:NoSchedule")
                checkout = api.create(deployment("checkout", replicas=2, nodeSelector={"pool": "shop"}))
                for name in ("checkout-1", "checkout-2"):
                    api.create(pod_of(checkout, name))
                eventually(lambda: len(receiver.received) == 2, PATIENCE)
                kubectl("taint", "node", "shop-1", "maintenance-")
                eventually(lambda: len(receiver.received) == 3, PATIENCE)
                events = (frame.json()["data"]["waitEvents"] for frame in frames if frame.data)
                waits = [next(events) for _ in range(4)]
                page = service.request("GET", receiver.received[1].json["data"]["url"].split(".example")[1])
                assert service.stop() == 0
                assert list(events) == []

    tainted, stuck, recovered = (each.json for each in receiver.received)
    assert "maintenance=yes:NoSchedule was added to 1 node of pool shop in test" in tainted["data"]["summary"]
    assert "added with kubectl-taint" in tainted["data"]["summary"]
    assert stuck["data"]["summary"].startswith("Deployment default/checkout in test: 2 pods have waited")
    assert (page.status_code, "checkout" in page.text) == (200, True)
    assert recovered["data"]["summary"].startswith("Deployment default/checkout in test has recovered.")
    for _, headers, body in receiver.received:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        assert headers["webhook-signature"] == f"v1,{base64.b64encode(hmac.digest(KEY, signed, 'sha256')).decode()}"
    assert [each["kind"] for each in waits] == ["STARTED", "STARTED", "ENDED", "ENDED"]
    assert waits[0]["wait"]["cause"]["detail"] == "maintenance=yes:NoSchedule"
    assert "hunter2" not in service.output
    assert "Traceback" not in service.output


def test_the_process_that_collects_and_notifies_is_replaced_and_goes_on(control_plane, tmp_path):
    api, config = control_plane.api, tmp_path / "config.yaml"
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", control_plane)
    flags = "--kubeconfig", kubeconfig, "--interval=0.2", f"--database-url={new_sqlite_url(tmp_path)}"

    with Receiver() as receiver:
        hook = {"type": "webhook", "url": receiver.url, "secret": base64.b64encode(KEY).decode()}
        config.write_text(json.dumps({"notifications": {"destinations": {"hook": hook}, "rules": {"all": RULE}}}))
        with Service(tmp_path / "whypod.log", *flags, "--processes=2", "--config", config) as service:
            eventually(lambda: not service.query("{ waits { staleClusters } }")["waits"]["staleClusters"], PATIENCE)
            api.create(pod_of(api.create(deployment("checkout")), "checkout-1"))
            eventually(lambda: "notified" in service.output, PATIENCE)
            [collecting] = filter(children_of, children_of(service.process.pid))
            os.kill(collecting, signal.SIGKILL)
            control_plane.kubectl("delete", "pod", "checkout-1")
            eventually(lambda: len(receiver.received) == 2, PATIENCE)

    assert [each.json["type"] for each in receiver.received] == ["workload.stuck", "workload.recovered"]


def test_neither_a_404_nor_a_restart_with_another_namespace_loses_a_message(control_plane, tmp_path):
    api, config = control_plane.api, tmp_path / "config.yaml"
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", control_plane)
    flags = "--kubeconfig", kubeconfig, "--interval=0.2", f"--database-url={new_sqlite_url(tmp_path)}"

    def serving(*namespaces):
        hook = {"type": "webhook", "url": receiver.url, "secret": base64.b64encode(KEY).decode()}
        rules = {"team": RULE | {"namespaces": namespaces}}
        config.write_text(json.dumps({"notifications": {"destinations": {"hook": hook}, "rules": rules}}))
        return Service(tmp_path / f"{len(namespaces)}.log", *flags, "--config", config)

    with Receiver() as receiver:
        receiver.answers = [(404, {})]
        with serving("default") as service:
            eventually(lambda: not service.query("{ waits { staleClusters } }")["waits"]["staleClusters"], PATIENCE)
            api.create(pod_of(api.create(deployment("checkout")), "checkout-1"))
            eventually(lambda: "notified" in service.output, PATIENCE)
            assert service.stop() == 0
        with serving("default", "shop"):
            control_plane.kubectl("delete", "pod", "checkout-1")
            eventually(lambda: len(receiver.received) == 3, PATIENCE)

    refused, stuck, recovered = receiver.received
    assert refused.headers["webhook-id"] == stuck.headers["webhook-id"]
    assert [each.json["type"] for each in (stuck, recovered)] == ["workload.stuck", "workload.recovered"]
