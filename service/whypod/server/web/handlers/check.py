"""The page that checks a pasted manifest or message. The text is posted, so no URL holds it."""

import base64
import re
import zlib
from functools import partial

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from whypod.advice.messages.paste import read_paste
from whypod.advice.messages.summary import message_lines
from whypod.advice.summary.short_cause import short_cause
from whypod.core.errors import ForbiddenError, InvalidInputError, LimitExceededError, NotFoundError, OutOfRangeError
from whypod.fleet.questions.manifests import check_manifest
from whypod.fleet.questions.messages import explain_message
from whypod.fleet.request_context import RequestContext
from whypod.kube.credentials import without_credentials
from whypod.kube.manifests.manifest import LONGEST_TEXT, read_manifest
from whypod.server.runtime.failures import Failure
from whypod.server.web.handlers.explanations import explained
from whypod.server.web.page_request import PageRequest
from whypod.server.web.pages import WebPage, failure_page, show

_FIELDS = ("cluster", "namespace", "at", "show")
_MOST_PLACEMENTS = 100
# Chat programs cut longer ones.
_LONGEST_FRAGMENT = 8000
_KIND = re.compile(r"""(?:^|[{,])[ \t-]{0,40}["']?kind["']? ?: *["']?([A-Z]\w*)""", re.MULTILINE)
# These name other kinds too, as their subject or owner.
_KINDS_WITH_MESSAGES = {"Event", "EventList", "Workload", "PodGroup"}
_COMMENT = re.compile(r"(?<!\S)#.*")
_SECRET = re.compile(r"\bSecret\b")
# In YAML, in JSON, in the JSON within an annotation, and as kubectl describe prints them.
_CONFIGURATION = re.compile(
    r"""\b(?:env|data|binaryData|stringData)\\?["']?\s{0,20}:(?![ \t]*\\?["']?\w)|\bEnvironment:(?!\s*<none>)"""
)


async def check(request: Request) -> Response:
    if request.method != "POST":
        return await show(request, partial(_check_page, ""))
    try:
        form = await request.form(max_files=0, max_fields=20, max_part_size=3 * LONGEST_TEXT)
    except HTTPException as error:
        return failure_page(request, Failure.of(InvalidInputError(f"The form cannot be read. {error.detail}")))
    fields = {name: str(form[name]) for name in _FIELDS if name in form}
    # A browser sends every line break as CRLF.
    return await show(request, partial(_check_page, str(form.get("text", "")).replace("\r\n", "\n")), fields)


def _check_page(text: str, request_context: RequestContext, page_request: PageRequest) -> WebPage:
    values = {"text": text, "cluster_names": [each.name for each in request_context.clusters()]}
    if not text.strip():
        return WebPage("check.html", values)
    try:
        answer = _answer(text, request_context, page_request)
    except (ForbiddenError, InvalidInputError, LimitExceededError, NotFoundError, OutOfRangeError) as error:
        # With the form, so that the text is not lost.
        failure = Failure.of(error)
        return WebPage("check.html", {**values, "failure": failure}, status=failure.status)
    return WebPage("check.html", {**values, **answer, **_fragment(text)})


def _answer(text: str, request_context: RequestContext, page_request: PageRequest) -> dict[str, object]:
    """Reads the text as a manifest, as a message, or as both where a manifest quotes a message."""
    if not _is_message(text):
        return _manifest(text, request_context, page_request)
    message, uncommented = _message(text, request_context, page_request), _COMMENT.sub("", text)
    if _KIND.search(uncommented) and (
        not _is_message(uncommented) or any(each.makes_pods for each in read_manifest(text).objects)
    ):
        return {**_manifest(text, request_context, page_request), "quoted_lines": message["lines"]}
    return message


def _is_message(text: str) -> bool:
    """Tells a message from a manifest. A pod's YAML may hold both, and says more as a manifest."""
    kinds = set(_KIND.findall(text))
    if kinds - {"List"} and not kinds & _KINDS_WITH_MESSAGES and "FailedScheduling" not in text:
        return False
    paste = read_paste(text)
    return bool(paste.current) or paste.pod.name is not None


def _manifest(text: str, request_context: RequestContext, page_request: PageRequest) -> dict[str, object]:
    found = check_manifest(
        request_context, text, page_request.one_or_all("cluster"), page_request.get("namespace"), page_request.at
    )
    placements = found.placements[:_MOST_PLACEMENTS]
    numbered = {str(number): each for number, each in enumerate(placements)}
    in_trouble = (each for each in placements if each.explanation and each.fit.fitting < (each.wanted or 0))
    usable = (each for each in placements if each.explanation)
    shown = numbered.get(page_request.get("show") or "") or next(in_trouble, None) or next(usable, None)
    return {
        "check": found,
        "placements": [(each, each.explanation and short_cause(each.explanation)) for each in placements],
        "shown": shown,
        "answer": explained(shown.explanation if shown else None, page_request),
    }


def _message(text: str, request_context: RequestContext, page_request: PageRequest) -> dict[str, object]:
    cluster, clusters = page_request.get("cluster"), request_context.clusters()
    if cluster is None and len(clusters) == 1:
        cluster = clusters[0].name
    view = explain_message(request_context, text, cluster, page_request.at if cluster else None)
    return {
        "lines": message_lines(view.explanation, with_pod=False) if view.explanation.paste.current else [],
        "needs_cluster": cluster is None and view.explanation.message is not None,
        "answer": explained(view.explanation.pod_explanation, page_request),
        "remarks": [] if view.explanation.paste.current else view.explanation.findings,
    }


def _fragment(text: str) -> dict[str, object]:
    """Packs the text into the part of a link after `#`, which browsers send to no server. whypod.js unpacks it.

    Whoever gets the link can read the text, so there is none for a text that may hold a credential.
    """
    packed = base64.urlsafe_b64encode(zlib.compress(text.encode(errors="replace"), 9)).decode().rstrip("=")
    if len(packed) > _LONGEST_FRAGMENT:
        return {"why_no_link": "The text is too long for a link."}
    if _SECRET.search(text):
        return {"why_no_link": "No link is offered for a text that may hold a Secret."}
    if _CONFIGURATION.search(text):
        return {"why_no_link": "No link is offered for a text with env values or data. Take those out to get one."}
    if without_credentials(text) != text:
        return {"why_no_link": "No link is offered for a text that may hold a password or token."}
    return {"fragment": f"#text={packed}"}
