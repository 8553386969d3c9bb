"""Decodes one entry of an audit log, in the form of the API server, EKS, GKE or AKS, into a write to a node."""

from datetime import UTC, datetime, timedelta
from enum import Enum
from functools import lru_cache
from typing import Annotated, Any
from urllib.parse import parse_qs

import msgspec
from msgspec import Raw, field

from whypod.kube import audit
from whypod.kube.audit import NodeWrite
from whypod.kube.base import Part

_WRITING_VERBS = frozenset({"create", "update", "patch", "delete"})
_GKE_NODES, _GKE_DRY_RUN = "io.k8s.core.v1.nodes.", "command.gke.io/dryRun"
_LONGEST_USER, _LONGEST_CLIENT = 512, 100
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_NULL = Raw(b"null")
_LEFT_OUT_BY_AKS = "skipped-too-big-size-object"
# `kubectl taint`, `label`, `edit` and `cordon` read the node and send only what differs. The last names no manager.
_MANAGERS_THAT_COMPARE = frozenset({"kubectl-taint", "kubectl-label", "kubectl-edit", ""})

_Time = Annotated[datetime, msgspec.Meta(tz=True)]
_Key = Annotated[str, msgspec.Meta(max_length=128)]


class PassedOver(Enum):
    """Why a valid event credits nobody. The values are the words of the import's report."""

    OTHER = "not a finished write to a node"
    FAILED = "refused or failed"
    DRY_RUN = "dry run"
    NO_CHANGE = "changed no taint, label or cordon"
    NO_RESPONSE = "logged without the response"


class NotAnEventError(ValueError):
    """An entry is no audit event. The message says why, and quotes none of the entry."""


class _User(Part, frozen=True):
    username: str = ""
    extra: dict[str, list[str] | None] | None = None


class _ObjectReference(Part, frozen=True):
    resource: str = ""
    subresource: str = ""
    api_group: str = ""


class _Status(Part, frozen=True):
    code: int = 0


class _GkeAuthentication(Part, frozen=True):
    principal_email: str = ""
    principal_subject: str = ""
    """The only name of a user from another identity provider."""
    authority_selector: str = ""
    """The impersonated user."""


class _GkeRequestMetadata(Part, frozen=True):
    caller_supplied_user_agent: str = ""


class _GkePayload(Part, frozen=True):
    method_name: str = ""
    authentication_info: _GkeAuthentication = _GkeAuthentication()
    request_metadata: _GkeRequestMetadata = _GkeRequestMetadata()
    status: _Status = _Status()
    """Its code is gRPC's, in which 0 is success."""
    request: Raw = _NULL
    response: Raw = _NULL


class _Entry(Part, frozen=True):
    """An Event of audit.k8s.io/v1, or what a cloud makes of one."""

    stage: str = ""
    verb: str = ""
    request_uri: str = field(default="", name="requestURI")
    user: _User = _User()
    impersonated_user: _User | None = None
    user_agent: str = ""
    object_ref: _ObjectReference | None = None
    response_status: _Status | None = None
    request_object: Raw = _NULL
    response_object: Raw = _NULL
    request_received_timestamp: _Time | None = None
    stage_timestamp: _Time | None = None

    # EKS and AKS wrap the event, mostly as a string.
    message: "str | _Entry | None" = None
    insights_message: "str | _Entry | None" = field(default=None, name="@message")
    value: str | None = None
    """The field `@message` in a row of Logs Insights."""
    properties: "_Entry | None" = None
    log: "str | _Entry | None" = None
    diagnostics_log: str | None = field(default=None, name="log_s")
    """The column of Log Analytics' table AzureDiagnostics."""
    table_stage: str = field(default="", name="Stage")
    """Set in a row of Log Analytics' tables AKSAudit and AKSAuditAdmin."""

    # GKE has a form of its own.
    proto_payload: _GkePayload | None = None
    labels: dict[str, str] | None = None
    timestamp: Raw = _NULL


class _AksRow(msgspec.Struct, rename="pascal"):
    """A row of AKSAudit or AKSAuditAdmin. A query gives its objects as strings of JSON, and an export as they are."""

    stage: str
    verb: str
    request_uri: str
    request_received_time: _Time
    stage_received_time: _Time
    user: Raw
    user_agent: str = ""
    object_ref: Raw = _NULL
    response_status: Raw = _NULL
    request_object: Raw = _NULL
    response_object: Raw = _NULL


class _Metadata(Part, frozen=True):
    uid: _Key | None = None
    resource_version: _Key | None = None
    deletion_timestamp: _Time | None = None


class _Response(Part, frozen=True):
    """A Node or, after a deletion, a Status."""

    metadata: _Metadata = _Metadata()
    details: _Metadata = _Metadata()


class _Request(Part, frozen=True):
    """A Node, a merge patch, or DeleteOptions. Null in a patch removes all that is below it."""

    kind: str | None = None
    metadata: dict[str, Any] | None = {}
    spec: dict[str, Any] | None = {}
    dry_run: list[str] | None = None


class _Operation(Part, frozen=True):
    """One step of a JSON patch."""

    op: str = ""
    path: str = ""
    source: str = field(default="", name="from")


_decode_entry = msgspec.json.Decoder(_Entry).decode
_decode_time = msgspec.json.Decoder(_Time | None).decode
_decode_response = msgspec.json.Decoder(_Response | None).decode
_decode_request = msgspec.json.Decoder(_Request | list[_Operation] | None).decode
_decode_aks_row = msgspec.json.Decoder(_AksRow).decode
_parse_query = lru_cache(64)(parse_qs)


def read_entry(text: memoryview) -> NodeWrite | PassedOver:
    """The write that an entry tells of, or why it tells of none. Raises `NotAnEventError`."""
    try:
        entry = _decode_entry(text)
        if entry.table_stage:
            entry = _from_aks_row(_decode_aks_row(text))
        while inner := (
            entry.message
            or entry.insights_message
            or entry.value
            or entry.properties
            or entry.log
            or entry.diagnostics_log
        ):
            entry = _decode_entry(inner) if isinstance(inner, str) else inner
        return _read_event(_from_gke(entry, entry.proto_payload) if entry.proto_payload else entry)
    except msgspec.ValidationError as error:
        raise NotAnEventError(f"not an audit event: {error}") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise NotAnEventError("its event is cut off, or is not valid JSON") from None


def _from_gke(entry: _Entry, payload: _GkePayload) -> _Entry:
    """The Event that a Cloud Logging entry was made from. It has only one of the two times."""
    subresource, _, verb = payload.method_name.removeprefix(_GKE_NODES).rpartition(".")
    who, at = payload.authentication_info, _decode_time(entry.timestamp)
    return _Entry(
        stage="ResponseComplete",
        verb=verb,
        request_uri="?dryRun=All" if _GKE_DRY_RUN in (entry.labels or ()) else "",
        user=_User(who.principal_email or who.principal_subject or who.authority_selector),
        impersonated_user=_User(who.authority_selector) if who.authority_selector else None,
        user_agent=payload.request_metadata.caller_supplied_user_agent,
        object_ref=_ObjectReference("nodes", subresource) if payload.method_name.startswith(_GKE_NODES) else None,
        response_status=_Status(500 if payload.status.code else 200),
        request_object=payload.request,
        response_object=payload.response,
        request_received_timestamp=at,
        stage_timestamp=at,
    )


def _from_aks_row(row: _AksRow) -> _Entry:
    """The Event that a row was made from. The table has no column for the impersonated user."""
    return _Entry(
        stage=row.stage,
        verb=row.verb,
        request_uri=row.request_uri,
        user=msgspec.json.decode(_unquoted(row.user), type=_User),
        user_agent=row.user_agent,
        object_ref=msgspec.json.decode(_unquoted(row.object_ref), type=_ObjectReference | None),
        response_status=msgspec.json.decode(_unquoted(row.response_status), type=_Status | None),
        request_object=row.request_object,
        response_object=row.response_object,
        request_received_timestamp=row.request_received_time,
        stage_timestamp=row.stage_received_time,
    )


def _unquoted(value: Raw) -> Raw | str:
    """The JSON of an object that AKS may have put into a string, or left out. Its CLI prints null as "None"."""
    if memoryview(value)[0] != ord('"'):
        return value
    text = msgspec.json.decode(value, type=str)
    return _NULL if text in ("", "None", _LEFT_OUT_BY_AKS) else text


def _read_event(event: _Entry) -> NodeWrite | PassedOver:
    if not event.stage:
        raise NotAnEventError("not an audit event")
    target = event.object_ref
    is_about_a_node = target and target.resource == "nodes" and not target.api_group
    if not (target and is_about_a_node and event.verb in _WRITING_VERBS and event.stage == "ResponseComplete"):
        return PassedOver.OTHER
    if target.subresource not in ("", "status"):
        return PassedOver.OTHER
    if event.response_status and event.response_status.code >= 300:
        return PassedOver.FAILED
    request = _decode_request(_unquoted(event.request_object))
    query = _parse_query(event.request_uri.partition("?")[2])
    if "dryRun" in query or (isinstance(request, _Request) and request.dry_run):
        return PassedOver.DRY_RUN
    received_at, answered_at = event.request_received_timestamp, event.stage_timestamp
    if not (received_at and answered_at and event.user.username and (event.impersonated_user or event.user).username):
        raise NotAnEventError("its event lacks the user or a time")
    fields = _fields_named(request) if event.verb == "patch" else audit.ALL_FIELDS
    if target.subresource:
        fields &= audit.ALL_LABELS  # The API server ignores the spec in a write to the status.
    response = _decode_response(_unquoted(event.response_object)) or _Response()
    uid = response.metadata.uid or response.details.uid
    version = audit.DELETED if event.verb == "delete" else response.metadata.resource_version
    if not fields or _is_no_op(event.verb, request, response.metadata, received_at):
        return PassedOver.NO_CHANGE
    if not (uid and version):
        return PassedOver.NO_RESPONSE
    manager = query.get("fieldManager", [""])[0] if event.request_uri else None  # GKE logs no URI.
    compares = event.verb == "patch" and event.user_agent.startswith("kubectl") and manager in _MANAGERS_THAT_COMPARE
    was_created_or_removed = event.verb == "create" or response.details.uid
    if was_created_or_removed or compares or _required_version(request) or _always_changes(request):
        fields |= audit.SAW_OLD_NODE
    return NodeWrite(
        uid,
        version,
        (received_at - _EPOCH) // _MICROSECOND,
        (max(received_at, answered_at) - _EPOCH) // _MICROSECOND,
        fields,
        *_names(event),
        event.user_agent.partition(" ")[0][:_LONGEST_CLIENT] or None,
    )


def _is_no_op(verb: str, request: _Request | list[_Operation] | None, node: _Metadata, received_at: datetime) -> bool:
    """Whether the event itself shows that its request left the node as it was."""
    if verb == "delete":
        # A finalizer holds a node that someone else has deleted. The timestamp is cut to whole seconds.
        return node.deletion_timestamp is not None and node.deletion_timestamp < received_at.replace(microsecond=0)
    required = _required_version(request)
    return required is not None and required == node.resource_version


def _required_version(request: _Request | list[_Operation] | None) -> object:
    """The version that the node had to have for the request to succeed, if it names one."""
    version = (request.metadata or {}).get("resourceVersion") if isinstance(request, _Request) else None
    return None if version in ("", "0") else version


def _always_changes(request: _Request | list[_Operation] | None) -> bool:
    """Whether it is a JSON patch that only removes, or only appends taints. That fails if it has been done already."""
    steps = [each for each in request if each.op != "test"] if isinstance(request, list) else []
    removes = all(each.op == "remove" for each in steps)
    return bool(steps) and (removes or all((each.op, each.path) == ("add", "/spec/taints/-") for each in steps))


def _fields_named(patch: _Request | list[_Operation] | None) -> int:
    """The bits of the fields that a patch could change."""
    if isinstance(patch, list):
        paths = [each.path for each in patch if each.op != "test"] + [
            each.source for each in patch if each.op == "move"
        ]
        named = [[step.replace("~1", "/").replace("~0", "~") for step in path.split("/")[1:]] for path in paths]
    elif patch is None or patch.kind or patch.metadata is None or patch.spec is None:
        return audit.ALL_FIELDS  # A server-side apply has a kind, and also removes what it leaves out.
    else:
        labels = patch.metadata.get("labels", {})
        keys = [[key] for key in labels] if isinstance(labels, dict) else [[]]
        named = [*(["metadata", "labels", *key] for key in keys), *(["spec", key] for key in patch.spec)]
    bits = 0
    for path in named:
        bits |= _fields_at(path)
    return bits


def _fields_at(path: list[str]) -> int:
    match path:
        case ["spec", "taints", *_]:
            return audit.TAINTS
        case ["spec", "unschedulable"]:
            return audit.UNSCHEDULABLE
        case ["metadata", "labels", key] if key != "$patch":
            return audit.label_bit(key)
        case ["metadata", "labels", *_] | ["metadata"]:
            return audit.ALL_LABELS
        case [] | ["spec"] | ["spec", "$patch" | "$retainKeys"]:
            return audit.ALL_FIELDS
    return 0


def _names(event: _Entry) -> tuple[str, str | None]:
    """The user that the request ran as, and whoever was behind that name."""
    real = event.user.username
    user = event.impersonated_user.username if event.impersonated_user else real
    # EKS may map everyone who assumes a role to one name. The role's session then names the person.
    arn = next(iter((event.user.extra or {}).get("arn") or ()), "")
    if (
        arn
        and not real.startswith("system:")
        and arn.rpartition("/")[2].replace("@", "-") not in real.replace("@", "-")
    ):
        real = arn
    return _printable(user), _printable(real) if real != user else None


def _printable(name: str) -> str:
    """Keep a name to one line of text. Whoever may impersonate can choose any name."""
    name = name[:_LONGEST_USER]
    return name if name.isprintable() else name.encode("unicode_escape").decode()
