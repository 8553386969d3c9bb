"""The `explain-message` question: what a pasted event or scheduler message means."""

from typing import Annotated

from msgspec import Meta

from whypod.questions.base import At, Result, StaleClusters, TextQuery
from whypod.questions.explanation import SummaryLines
from whypod.questions.what_if import PodName


class MessageQuery(TextQuery, frozen=True, kw_only=True):
    path = "/explain-message"
    at: At = None


class MessageMeaning(Result, frozen=True):
    """What a pasted text says, and the next step."""

    summary: str
    summary_lines: SummaryLines
    is_understood: Annotated[bool, Meta(description="Whether the text has a known message, or names a known pod.")]
    cluster_name: Annotated[
        str | None, Meta(description="The cluster that it was compared with. Null if it could be about several.")
    ]
    pod: Annotated[PodName | None, Meta(description="The pod that the text is about, if that cluster has it.")]
    lacks_cluster: Annotated[bool, Meta(description="Whether the nodes could be named if one cluster were given.")]
    stale_clusters: StaleClusters
