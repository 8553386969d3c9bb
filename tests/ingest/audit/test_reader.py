"""Reading audit logs: their formats, the events that credit nobody, and damage."""

import json

import pytest

from tests.support.audit import FORMATS, aks_row, csv_text, event, lines, read
from whypod.ingest.audit import entries, other_formats
from whypod.ingest.audit.events import PassedOver
from whypod.kube import audit

EVENTS = [event("ana", 7, 1000), event("ben", 8, 2000, impersonatedUser={"username": "ops"}), event("cy", 9, 3000)]


@pytest.fixture(autouse=True)
def _small_buffer(monkeypatch):
    monkeypatch.setattr(entries, "LONGEST_ENTRY", 4000)
    monkeypatch.setattr(other_formats, "LONGEST_ENTRY", 4000)


def users(text):
    writes, reader = read(text, 100)
    return [each.user_name for each in writes], reader.first_bad_lines


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_writes(name):
    dry_run = event("dee", 9, 4000, requestURI="/api/v1/nodes/a?dryRun=All")
    writes, reader = read(FORMATS[name]([*EVENTS, dry_run] * 20), 700)

    assert [(each.node_uid, each.version, each.user_name, each.real_user_name, each.client) for each in writes] == [
        ("uid-a", "7", "ana", None, "kubectl/v1.34.3"),
        ("uid-a", "8", "ops", "ben", "kubectl/v1.34.3"),
        ("uid-a", "9", "cy", None, "kubectl/v1.34.3"),
    ] * 20
    assert (reader.bad_count, reader.passed_over) == (0, {PassedOver.DRY_RUN: 20})


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"stage": "RequestReceived"}, PassedOver.OTHER),
        ({"verb": "get"}, PassedOver.OTHER),
        ({"objectRef": {"resource": "nodes", "apiGroup": "longhorn.io"}}, PassedOver.OTHER),
        ({"objectRef": {"resource": "nodes", "subresource": "proxy"}}, PassedOver.OTHER),
        ({"objectRef": None}, PassedOver.OTHER),
        ({"responseStatus": {"code": 409}}, PassedOver.FAILED),
        ({"requestURI": "/api/v1/nodes/a?x=1&dry%52un=All"}, PassedOver.DRY_RUN),
        ({"verb": "delete", "request": {"kind": "DeleteOptions", "dryRun": ["All"]}}, PassedOver.DRY_RUN),
        ({"request": {}}, PassedOver.NO_CHANGE),
        ({"request": {"metadata": {"annotations": {"a": "b"}}}}, PassedOver.NO_CHANGE),
        ({"request": [{"op": "test", "path": "/spec/taints"}]}, PassedOver.NO_CHANGE),
        ({"objectRef": {"resource": "nodes", "subresource": "status"}}, PassedOver.NO_CHANGE),
        ({"verb": "update", "request": {"metadata": {"resourceVersion": "7"}}}, PassedOver.NO_CHANGE),
        (
            {
                "verb": "delete",
                "responseObject": {"metadata": {"uid": "a", "deletionTimestamp": "1970-01-01T00:00:00Z"}},
            },
            PassedOver.NO_CHANGE,
        ),
        ({"responseObject": None}, PassedOver.NO_RESPONSE),
        (dict.fromkeys(["requestObject", "responseObject"], "skipped-too-big-size-object"), PassedOver.NO_RESPONSE),
    ],
)
def test_an_event_that_credits_nobody_is_counted(fields, why):
    writes, reader = read(lines([event("ana", 7, 1000, **fields)]))

    assert (writes, reader.passed_over, reader.bad_count) == ([], {why: 1}, 0)


@pytest.mark.parametrize(
    ("patch", "fields"),
    [
        ({"spec": {"unschedulable": None}}, audit.UNSCHEDULABLE),
        ({"metadata": {"labels": {"a/b": None}}}, audit.label_bit("a/b")),
        ({"metadata": {"labels": None}}, audit.ALL_LABELS),
        ({"spec": None}, audit.ALL_FIELDS),
        ({"kind": "Node", "metadata": {"name": "a"}}, audit.ALL_FIELDS),
        ([{"op": "remove", "path": "/spec/taints/0"}], audit.TAINTS),
        ([{"op": "move", "from": "/metadata/labels/a~1b", "path": "/metadata/annotations/c"}], audit.label_bit("a/b")),
    ],
)
def test_a_write_says_which_fields_its_patch_named(patch, fields):
    [write], _ = read(lines([event("ana", 7, 1000, request=patch)]))

    assert write.fields & audit.ALL_FIELDS == fields


@pytest.mark.parametrize("cell", [lambda value: value, lambda value: "None" if value is None else json.dumps(value)])
def test_a_row_of_log_analytics_gives_the_write_of_its_event(cell):
    events = [EVENTS[0], event("ben", 8, 2000, request=None), event("cy", 9, 3000, objectRef=None)]
    writes, reader = read(json.dumps([aks_row(each, cell) for each in events], indent=2))

    assert (writes, reader.event_count) == (read(lines(events))[0], 3)
    assert [each.user_name for each in writes] == ["ana", "ben"]


def test_a_user_of_gke_may_have_no_email_address():
    assert users(FORMATS["GKE sink"](EVENTS).replace("principalEmail", "principalSubject")) == (
        ["ana", "ops", "cy"],
        [],
    )


def test_the_iam_identity_is_named_only_if_the_user_name_lacks_it():
    arn = "arn:aws:sts::111122223333:assumed-role/admin/ana@example.com"
    names = ("kubernetes-admin", "admin:ana-example.com", arn, "system:node:a")
    writes, _ = read(
        lines(event("", 7, 1000) | {"user": {"username": each, "extra": {"arn": [arn]}}} for each in names)
    )

    assert [each.real_user_name for each in writes] == [arn, None, None, None]


def test_a_name_stays_one_line_of_text():
    assert users(lines([event("a\n\x1b[2Jb", 7, 1000)]))[0] == [r"a\n\x1b[2Jb"]


@pytest.mark.parametrize(
    "bad",
    [
        b"not json",
        b'{"kind":"Event","user":',
        b'{"kind":"Event","verb":"pat',
        b'{"kind":"Pod"}',
        b'{"stage":5}',
        b'{"stage":"\xff"}',
        b'{"message":"{\\"kind\\":\\"Ev"}',
        b'{"a":' * 700,
        b'{"a":"' + b"x" * 20_000 + b'"}',
    ],
    ids=lambda bad: repr(bad[:24]),
)
def test_a_bad_line_is_named_and_the_rest_is_kept(bad):
    found, [problem] = users(lines(EVENTS * 5).encode() + bad + b"\n" + lines(EVENTS).encode())

    assert found == ["ana", "ops", "cy"] * 6
    assert problem.startswith("log, line 16: ")


def test_a_damaged_entry_of_an_indented_export_costs_only_itself():
    found, problems = users(FORMATS["GKE query"](EVENTS).replace('"ben"', "ben"))

    assert (found, len(problems)) == (["ana", "cy"], 1)


@pytest.mark.parametrize("name", ["GKE YAML", "EKS console", "AKS portal"])
@pytest.mark.parametrize("damage", ["\\: {", "x" * 9000 + "\\: {"], ids=["syntax", "length"])
def test_a_damaged_entry_of_yaml_or_csv_costs_only_itself(name, damage):
    found, problems = users(FORMATS[name](EVENTS).replace("ben", damage))

    assert found == ["ana", "cy"]
    assert len(problems) == 1


@pytest.mark.parametrize("separator", ",;\t")
def test_csv_may_have_been_saved_by_a_spreadsheet(separator):
    table = csv_text(["Time", " @Message ", "Type"], ([1, json.dumps(each) + "\n", "a"] for each in EVENTS), separator)
    found, problems = users(f"Title\n{table}{table}")

    assert (found, len(problems)) == (["ana", "ops", "cy"] * 2, 1)


def test_an_event_within_the_request_of_a_cut_off_line_is_not_read():
    outer = json.dumps(event("ana", 7, 1000, request={"items": [event("forged", 8, 1000)]}))

    assert users(outer[:-60] + "\n") == ([], ["log, line 1: not valid JSON"])
