"""What new nodes could do for a pod that fits on none of the present ones."""

from dataclasses import dataclass

from whypod.advice.autoscaling.labels import selector_terms
from whypod.advice.autoscaling.obstacles import ObstacleKind, obstacles
from whypod.advice.autoscaling.pools import ScalablePool, pools_of
from whypod.advice.autoscaling.prospects import Prospect, is_meant, nearest_candidate, nearest_first, prospect
from whypod.advice.autoscaling.scale_ups import ScaleUps
from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.text.phrases import clock_time, counted, sentence
from whypod.core.lazy import lazy
from whypod.core.time import Millis
from whypod.kube.events import FAILED_PROVISIONING, Event
from whypod.kube.quantity import describe_amount
from whypod.kube.taints import is_tolerated
from whypod.kube.virtual_nodes import FARGATE_SCHEDULER
from whypod.placement.requests import pod_requests

_MOST_SENTENCES, _MOST_OBSTACLES = 2, 2
_SELECTOR_OBSTACLES = (ObstacleKind.REQUIREMENT, ObstacleKind.MISSING_LABEL)


@dataclass(frozen=True, slots=True)
class LastMatch:
    """The last node that met the pod's selectors."""

    node_name: str
    pool: str | None
    at: Millis


class Outlook:
    """Whether a new node is coming for a pod, and which pools could add one. Each part is computed on first use."""

    def __init__(self, review: PodUnderReview) -> None:
        self._review = review
        pod = review.pod
        # Such a pod belongs to one node, and no other can help it.
        self._is_pinned = bool(pod.pinned_node or pod.spec.node_name)
        self._pools = [] if self._is_pinned else pools_of(review.state, review.context)
        may_have_scaled = self._pools or review.state.catalog.has_any(("NodeClaim", "Event"))
        self._scale_ups = ScaleUps(review, self._pools) if may_have_scaled else None

    @lazy
    def prospects(self) -> list[Prospect]:
        """A prospect for each pool: first the pools that the pod was meant for, then the nearest to taking it."""
        return sorted((prospect(self._review, pool) for pool in self._pools), key=nearest_first)

    @lazy
    def coming(self) -> str | None:
        """The evidence that a node is on its way for this pod."""
        if self._review.pod.spec.scheduler_name == FARGATE_SCHEDULER:
            return "Fargate makes a node for each of its pods. If that takes over a few minutes, see the pod's events."
        return self._scale_ups.coming if self._scale_ups and not self._is_pinned else None

    def refusal_for(self, pool: ScalablePool) -> Event | None:
        """The refusal or failure to add a node for this pod, if that is the latest word of the pool's autoscaler."""
        event = self._scale_ups.refusal if self._scale_ups else None
        return event if event and (event.reason == FAILED_PROVISIONING) == (pool.node_pool is not None) else None

    @lazy
    def best(self) -> Prospect | None:
        """The prospect of the likeliest pool. Each costs an overlay, so the search ends at the first that may help."""
        if not self._pools:
            return None
        review, tried = self._review, []
        for pool in sorted(self._pools, key=lambda pool: not self._is_reserved_for_pod(pool)):
            if is_meant(review, pool):
                tried.append(prospect(review, pool))
                if tried[-1].may_help:
                    break
        if not any(self._tolerates(each.of_pool) for each in tried):
            tried += self._nearly_meant()
        return min(tried, key=lambda each: (not self._tolerates(each.of_pool), nearest_first(each)), default=None)

    @property
    def obstacle(self) -> str | None:
        """A sentence on how the likeliest pool itself stands in the way, if it does and no node is coming."""
        best = self.best if self._pools and not self.coming else None
        return _describe_obstacles(best) if best else None

    @lazy
    def last_matched(self) -> LastMatch | None:
        """The last node that met the pod's selectors. None while one does, or if none is known to have."""
        review, spec = self._review, self._review.pod.spec
        if self._is_pinned or review.state.nodes.selected_by(spec).any():
            return None
        past = review.context.history.last_node_meeting(selector_terms(spec))
        return LastMatch(past.node.name, past.node.pool(review.context.pool_labels), past.at) if past else None

    @lazy
    def sentences(self) -> list[str]:
        if self.coming:
            return [self.coming]
        said = (self._describe_best_pool(), self._scale_ups.setback) if self._scale_ups else ()
        return list(filter(None, (*said, self._describe_last_match())))[:_MOST_SENTENCES]

    def _describe_best_pool(self) -> str | None:
        best = self.best
        if best is None:
            return None
        # The autoscaler knows more about its machines than whypod does.
        return None if best.may_help and self.refusal_for(best.of_pool) else self.obstacle or _describe_fit(best)

    def _tolerates(self, pool: ScalablePool) -> bool:
        return all(is_tolerated(taint, self._review.pod.spec.tolerations) for taint in pool.taints if taint.is_hard)

    def _nearly_meant(self) -> list[Prospect]:
        """The NodePool that lacks the least of what the pod selects, preferring one that the pod is set up for."""
        review, near = self._review, []
        for pool in self._pools:
            if pool.node_pool and self._tolerates(pool):
                found = obstacles(review, pool, nearest_candidate(review, pool))
                if lacking := sum(each.kind in _SELECTOR_OBSTACLES for each in found):
                    near.append(((lacking, not pool.taints, len(found)), pool))
        return [prospect(review, min(near, key=lambda each: each[0])[1])] if near else []

    def _is_reserved_for_pod(self, pool: ScalablePool) -> bool:
        """Whether the pool is tainted with the name of a resource that the pod requests, such as a GPU."""
        requests = pod_requests(self._review.pod.spec, self._review.state.release)
        return any(requests.get(taint.key) for taint in pool.taints)

    def _describe_last_match(self) -> str | None:
        last = self.last_matched
        if last is None:
            return None
        where = f" (pool {last.pool})" if last.pool and all(pool.name != last.pool for pool in self._pools) else ""
        return f"Matching nodes{where} last existed {clock_time(last.at, self._review.context.moment)}."


def _describe_obstacles(best: Prospect) -> str | None:
    """Name the pool's obstacles, unless the pod would not fit on its node for a reason that they do not explain."""
    explains_misfit = any(each.kind in (*_SELECTOR_OBSTACLES, ObstacleKind.TOO_SMALL) for each in best.obstacles)
    if not best.obstacles or best.impossible_request or (best.blockers and not explains_misfit):
        return None
    causes = "; ".join(each.message for each in best.obstacles[:_MOST_OBSTACLES])
    return sentence(f"{best.of_pool} cannot add a node for it: {causes}")


def _describe_fit(best: Prospect) -> str:
    size = f"has {counted(best.node_count, 'node')}" if best.node_count else "is at zero nodes"
    if request := best.impossible_request:
        asked = f"{describe_amount(request.resource, request.requested)} {request.resource}"
        return f"Pool {best.pool} {size}, and a new one would not fit: no cloud's machine has room for {asked}."
    if best.blockers:
        own = (blocker for rejection, blocker in best.blockers if not rejection.is_duplicate)
        cause = next(own, best.blockers[0][1])
        return sentence(f"Pool {best.pool} {size}, and a new one would not fit: {cause.message}")
    return f"Pool {best.pool} {size}; a new one would fit{f' if {best.proviso}' if best.proviso else ''}."
