"""Audit events as an API server writes them, and the forms in which clouds export them."""

import csv
import io
import json

import yaml

from whypod.core.time import format_time
from whypod.ingest.audit.reader import AuditReader

TAINT_PATCH = {"spec": {"taints": [{"key": "dedicated", "effect": "NoSchedule"}]}}


def event(user, version, at, *, uid="uid-a", request=TAINT_PATCH, lasts=5, **fields):
    """The event of a successful patch to a node. Further arguments replace its fields."""
    return {
        "kind": "Event",
        "apiVersion": "audit.k8s.io/v1",
        "level": "RequestResponse",
        "auditID": f"{user}-{at}",
        "stage": "ResponseComplete",
        "requestURI": "/api/v1/nodes/a?fieldManager=kubectl-taint",
        "verb": "patch",
        "user": {"username": user, "groups": ["system:authenticated"]},
        "userAgent": "kubectl/v1.34.3 (linux/amd64) kubernetes/df11db1",
        "objectRef": {"resource": "nodes", "name": "a", "apiVersion": "v1"},
        "responseStatus": {"metadata": {}, "code": 200},
        "requestObject": request,
        "responseObject": {"kind": "Node", "metadata": {"name": "a", "uid": uid, "resourceVersion": str(version)}},
        "requestReceivedTimestamp": format_time(at),
        "stageTimestamp": format_time(at + lasts),
    } | fields


def lines(entries):
    return "".join(json.dumps(each) + "\n" for each in entries)


def read(text, chunk_size=1 << 16):
    """The writes in a log, and the reader with its counts."""
    data, reader = text if isinstance(text, bytes) else text.encode(), AuditReader()
    return list(reader.writes("log", (data[at : at + chunk_size] for at in range(0, len(data), chunk_size)))), reader


def _cloudwatch(events):
    return [{"logStreamName": "kube-apiserver-audit-1", "timestamp": 1, "message": json.dumps(each)} for each in events]


def _azure(events):
    return [{"category": "kube-audit-admin", "properties": {"log": json.dumps(each), "pod": "a"}} for each in events]


def _google(event):
    target, who = event["objectRef"], {"principalEmail": event["user"]["username"]}
    if "impersonatedUser" in event:
        who["authoritySelector"] = event["impersonatedUser"]["username"]
    method = ".".join(filter(None, [target["resource"], target.get("subresource"), event["verb"]]))
    return {
        "labels": {"command.gke.io/dryRun": "All"} if "dryRun" in event["requestURI"] else {},
        "protoPayload": {
            "authenticationInfo": who,
            "methodName": f"io.k8s.core.v1.{method}",
            "request": event.get("requestObject"),
            "requestMetadata": {"callerSuppliedUserAgent": event["userAgent"]},
            "response": event.get("responseObject"),
            "status": {} if event["responseStatus"]["code"] < 300 else {"code": 7},
        },
        "timestamp": event["stageTimestamp"],
    }


def csv_text(header, rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([header, *rows])
    return text.getvalue()


def _insights(events):
    fields = ({"@timestamp": "2026-03-01 12:00:00.000", "@message": json.dumps(each), "@ptr": "a=="} for each in events)
    rows = [[{"field": name, "value": value} for name, value in each.items()] for each in fields]
    return {"queryLanguage": "CWLI", "results": rows, "statistics": {"recordsMatched": 1.0}, "status": "Complete"}


def aks_row(event, cell=lambda value: value):
    """A row of Log Analytics' table AKSAuditAdmin. `cell` writes the columns that hold objects."""
    objects = ("user", "objectRef", "responseStatus", "requestObject", "responseObject")
    return {name[0].upper() + name[1:]: cell(event.get(name)) for name in objects} | {
        "Stage": event["stage"],
        "Verb": event["verb"],
        "RequestUri": event["requestURI"],
        "UserAgent": event["userAgent"],
        "RequestReceivedTime": event["requestReceivedTimestamp"],
        "StageReceivedTime": event["stageTimestamp"],
    }


FORMATS = {
    "log": lines,
    "EventList": lambda events: json.dumps({"kind": "EventList", "metadata": {}, "items": events}),
    "EKS query": lambda events: json.dumps(
        {"events": _cloudwatch(events), "searchedLogStreams": [{"logStreamName": "a"}], "nextToken": "a/b"}, indent=4
    ),
    "EKS page": lambda events: json.dumps({"searchedLogStreams": [{"a": 1}], "events": _cloudwatch(events)}),
    "EKS subscription": lambda events: "".join(
        json.dumps({"messageType": "DATA_MESSAGE", "subscriptionFilters": ["all"], "logEvents": _cloudwatch([each])})
        for each in events
    ),
    "EKS export": lambda events: "".join(f"2026-03-01T12:00:00.000Z {json.dumps(each)}\n" for each in events),
    "EKS tail": lambda events: "".join(
        f"2026-03-01T12:00:00.123000+00:00 kube-apiserver-audit-0a {json.dumps(each)}\n" for each in events
    ),
    "EKS text": lambda events: "".join(
        f"EVENTS\t38\t1772366400000\tkube-apiserver-audit-0a\t{json.dumps(each)}\t1772366400000\n" for each in events
    ),
    "EKS Logs Insights": lambda events: json.dumps(_insights(events), indent=4),
    "EKS console": lambda events: csv_text(["timestamp", "message"], ([1, json.dumps(each)] for each in events)),
    "GKE YAML": lambda events: yaml.dump_all(
        ({"insertId": "a", **_google(each)} for each in events), Dumper=yaml.CSafeDumper, explicit_start=True
    ),
    "GKE query": lambda events: json.dumps([_google(each) for each in events], indent=2),
    "GKE sink": lambda events: lines(map(_google, events)),
    "AKS Event Hubs": lambda events: lines({"records": _azure(half)} for half in (events[:1], events[1:])),
    "AKS query": lambda events: json.dumps(
        [{"TableName": "PrimaryResult", "log_s": json.dumps(each) + "\n"} for each in events], indent=2
    ),
    "AKS portal": lambda events: csv_text(
        ["TimeGenerated [UTC]", "log_s", "Type"],
        (["3/1/2026, 1:00 PM", json.dumps(each) + "\n", ""] for each in events),
    ),
    "AKS storage": lambda events: lines(_azure(events)),
}
