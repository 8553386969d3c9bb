import base64
import hashlib
import json
import zlib

import pytest
import yaml

from tests.server.web.html_page import read
from tests.server.web.sample import MANIFEST
from tests.support.objects import deployment, node, pod, pod_of
from tests.support.service import NOW, Client, put

MESSAGE = (
    "0/31 nodes are available: 13 node(s) didn't match Pod's node affinity/selector, 18 node(s) had untolerated "
    "taint(s)."
)


def check(client, text, status=200, **fields):
    return read(client, "/check", status, {"text": text, "cluster": "", "namespace": "", "at": "", **fields})


@pytest.mark.parametrize(
    "text",
    [
        MANIFEST,
        "\ufeff" + MANIFEST.replace("\n", "\r\n"),
        f"```yaml\n{MANIFEST}```",
        json.dumps(yaml.safe_load(MANIFEST)),
    ],
    ids=["plain", "saved on Windows", "from a chat", "JSON"],
)
def test_a_manifest_is_held_against_every_cluster_and_the_trouble_is_explained(sample, text):
    page = check(sample, text)
    assert [row[1:3] for row in page.part("placements").rows] == [
        ["prod-eu", "0 of 2"],
        ["prod-us", "2 of 2"],
        ["staging", "2 of 2"],
    ]
    assert "Tolerate dedicated=payments:NoSchedule" in page.part("fixes").text


def test_another_placement_and_another_moment(sample):
    assert "ledger in staging" in check(sample, MANIFEST, show="2").part("answer").text
    [row] = check(sample, MANIFEST, cluster="prod-eu", at="2026-03-01T11:00").part("placements").rows
    assert row[2] == "2 of 2"


def test_a_mistake_is_given_with_its_line(sample):
    problems = check(sample, MANIFEST.replace("nodeSelector", "nodeSelecter")).part("problems").text
    assert "Line 10 · spec.template.spec.nodeSelecter" in problems


def test_a_scheduler_message_is_taken_apart_and_leads_to_its_pod(sample):
    alone = check(sample, MESSAGE).part("answer").text
    assert "None of 31 nodes fitted the pod" in alone
    assert "Choose its cluster" in alone
    event = f"Warning  FailedScheduling  9m  default-scheduler  {MESSAGE}"
    described = f"Name: queue-3\nNamespace: data\nNode: <none>\nEvents:\n  {event}"
    assert "Add a node to pool data" in check(sample, described, cluster="prod-eu").part("fixes").text


def test_an_event_as_yaml_is_a_message_though_it_names_other_kinds(sample):
    event = {"kind": "Event", "type": "Warning", "involvedObject": {"kind": "Workload", "name": "train"}}
    answer = check(sample, yaml.safe_dump({**event, "message": "LocalQueue ml doesn't exist"})).part("answer").text

    assert "From Kueue: Its namespace has no LocalQueue ml." in answer
    assert "Choose its cluster" not in answer


def test_a_pods_yaml_is_a_manifest_though_it_quotes_the_scheduler(sample):
    condition = {"type": "PodScheduled", "status": "False", "message": MESSAGE}
    assert check(sample, yaml.safe_dump(pod("a", status={"conditions": [condition]}))).part("placements").rows


@pytest.mark.parametrize(
    "text",
    [
        MANIFEST.replace("replicas: 2", f"replicas: 2  # FailedScheduling: {MESSAGE}"),
        MANIFEST.replace("payments}\nspec", f'payments, annotations: {{note: "FailedScheduling: {MESSAGE}"}}}}\nspec'),
        f"{MANIFEST}---\nWarning  FailedScheduling  9m  default-scheduler  {MESSAGE}",
    ],
    ids=["comment", "annotation", "after it"],
)
def test_a_manifest_that_quotes_an_event_is_read_as_both(sample, text):
    page = check(sample, text)
    assert len(page.part("placements").rows) == 3
    assert "None of 31 nodes fitted the pod" in page.part("quoted").text


def test_an_error_keeps_the_text(sample):
    page = check(sample, MANIFEST, 400, at="2020-01-01T00:00")
    assert "Nothing is known about 2020-01-01" in page.all(role="alert")[-1].text
    assert page.all("textarea")[0].children == [f"\n{MANIFEST}"]


def test_a_link_has_the_text_only_in_its_fragment(sample):
    address, _, packed = check(sample, MANIFEST, cluster="staging").link("Link with").partition("#text=")
    assert address == "/check?cluster=staging&at=2026-03-01T12:00:00Z"
    assert zlib.decompress(base64.urlsafe_b64decode(packed + "==")).decode() == MANIFEST


@pytest.mark.parametrize(
    ("rest", "reason"),
    [
        ("---\n{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {b: c}}", "may hold a Secret"),
        ("# " + hashlib.shake_128(b"").hexdigest(7000), "too long for a link"),
        (
            "      initContainers:\n      - name: a\n        image: a\n        env:\n        - {name: DB, value: x}",
            "env values",
        ),
        ('      initContainers: [{"name": "a", "image": "a", "env": [{"name": "DB", "value": "x"}]}]', "env values"),
        ("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {b: c}}", "env values or data"),
        ("      initContainers: [{name: a, image: a, args: [--password=hunter2]}]", "password or token"),
    ],
    ids=["secret", "long", "env", "env in JSON", "data", "argument"],
)
def test_some_texts_get_no_link(sample, rest, reason):
    page = check(sample, MANIFEST + rest, cluster="staging")
    assert reason in page.text
    assert "#text=" not in page.response.text


def test_a_label_named_env_is_no_reason_to_withhold_the_link(sample):
    assert "#text=" in check(sample, MANIFEST.replace("namespace: payments", "labels: {env: prod}")).link("Link with")


def test_a_file_upload_is_refused_as_a_page(sample):
    assert "The form cannot be read" in read(sample, "/check", 400, {"at": ""}, files={"text": ("a", b"a")}).text


def test_a_rollout_that_would_stop_is_not_shown_as_fitting(store):
    present = deployment("web", cpu="3")
    put(store, "eu", NOW, node("a"), present, pod_of(present, "web-a", on="a"))
    page = check(Client(store), yaml.safe_dump(deployment("web", cpu="2")))
    assert "Stops short" in page.text
