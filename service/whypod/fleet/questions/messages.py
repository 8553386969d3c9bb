"""The `explainMessage` question: what a pasted scheduler message means."""

from dataclasses import dataclass, replace

from whypod.advice.messages.explanation import ClusterData, MessageExplanation
from whypod.advice.messages.paste import read_paste
from whypod.advice.messages.summary import message_lines
from whypod.advice.text.lines import TextFormat, render
from whypod.core.errors import InvalidInputError
from whypod.core.time import Millis
from whypod.fleet.questions.search import search
from whypod.fleet.request_context import RequestContext
from whypod.fleet.views import ClusterView, PodView
from whypod.history.search import POD, Match
from whypod.kube.text_types import Holds
from whypod.questions.message import MessageMeaning, MessageQuery
from whypod.questions.what_if import PodName


@dataclass(frozen=True, slots=True)
class MessageView:
    """What a message was understood to say, and the cluster that it was compared with, if any."""

    explanation: MessageExplanation
    cluster: ClusterView | None = None

    @property
    def pod(self) -> PodView | None:
        return self.cluster.view_of(self.explanation.pod) if self.cluster and self.explanation.pod else None


def answer_message(request: RequestContext, query: MessageQuery) -> MessageMeaning:
    """Interprets a message, in the one cluster that is chosen or that has the pod which the text names."""
    clusters, named = request.known_names(request.clusters_of(query)), read_paste(query.text).pod
    if len(clusters) > 1 and named.name:
        hits = search(request, named.name[:253], clusters=clusters, namespace=named.namespace, kinds=[POD]).candidates
        clusters = [hit.cluster_name for hit in hits if hit.match is Match.EXACT and not hit.gone]
    view = explain_message(request, query.text, clusters[0] if len(clusters) == 1 else None, request.moment(query.at))
    lines, cluster, pod = message_lines(view.explanation), view.cluster, view.explanation.pod
    return MessageMeaning(
        summary=render(lines, TextFormat.PLAIN),
        summary_lines=lines,
        is_understood=bool(view.explanation.paste.current or pod),
        cluster_name=cluster.name if cluster else None,
        pod=PodName(pod.namespace, pod.name) if pod else None,
        lacks_cluster=cluster is None and view.explanation.message is not None and bool(clusters),
        stale_clusters=[cluster.name] if cluster and cluster.stale_reason else [],
    )


def explain_message(
    request_context: RequestContext, text: str, cluster_name: str | None, at: Millis | None
) -> MessageView:
    """Interprets a message. With a cluster it also names the nodes, and finds the pod if it is there."""
    paste = read_paste(text)
    if cluster_name is None:
        if at is not None:
            raise InvalidInputError("`at` is a moment in a cluster's history, so it needs `cluster` too.")
        return MessageView(MessageExplanation(paste, request_context.taints))
    cluster = request_context.cluster(cluster_name, at)
    node_selector = cluster.redact_input(paste.pod.node_selector, Holds.NODE_LABELS)
    paste = replace(paste, pod=replace(paste.pod, node_selector=node_selector))
    return MessageView(
        MessageExplanation(paste, request_context.taints, ClusterData(cluster.state, cluster.context)), cluster
    )
