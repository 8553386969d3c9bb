"""GraphQL types for the change that caused a pod's wait, and for how the wait ended."""

from whypod.advice import root_cause
from whypod.advice.root_cause.changes import CausingChangeKind
from whypod.server.graphql.declarations import DateTime, attribute, described_enum, object_type
from whypod.server.graphql.types.actors import KNOWN_ACTORS, Actor

_MOST_NODES_NAMED = 50


described_enum(
    CausingChangeKind,
    "The kind of change that made a pod stop fitting on nodes.",
    TAINT_ADDED="Nodes got a taint that the pod does not tolerate.",
    CORDONED="Nodes were cordoned.",
    LABEL_CHANGED="A label of nodes was removed, changed or added.",
    ALLOCATABLE_REDUCED="Nodes have less of a resource allocatable than they had.",
    NODES_REMOVED="A pool was removed or lost nodes.",
    TEMPLATE_CHANGED="The pod's workload got a new pod template.",
    DEVICES_CHANGED="Devices were withdrawn, changed or tainted, or a class or a claim template was changed.",
)


@object_type
class CausingChange:
    """A recorded change that made a pod stop fitting on nodes. One change to many nodes at once counts as one."""

    kind: CausingChangeKind = attribute("The kind of change.")
    description: str = attribute("The change in plain text, without its time.")
    at: DateTime = attribute("When the last part of the change was seen.")
    manager: str | None = attribute(
        "The field manager that made the change. Null unless all writes were observed and had the same manager."
    )
    actors: list[Actor] = attribute(KNOWN_ACTORS)
    node_count: int = attribute("How many nodes the change affected.")
    node_names: list[str] = attribute(f"The names of the first {_MOST_NODES_NAMED} affected nodes.")


@object_type
class WaitOrigin:
    """The recorded changes that caused a pod's wait: if they were undone, the pod would fit."""

    changes: list[CausingChange] = attribute(
        "The changes, oldest first. Empty when no recorded change explains the wait."
    )
    feasible_node_count: int = attribute("How many nodes would fit the pod if the changes were undone.")
    summary: str = attribute("The origin of the wait in plain text, ready to show to a person.")

    @classmethod
    def of(cls, origin: root_cause.WaitOrigin) -> "WaitOrigin":
        found = [
            CausingChange(
                kind=each.kind,
                description=each.description,
                at=each.at,
                manager=each.manager,
                actors=Actor.among(each.actors),
                node_count=len(each.node_names),
                node_names=list(each.node_names[:_MOST_NODES_NAMED]),
            )
            for each in origin.changes
        ]
        return cls(changes=found, feasible_node_count=origin.feasible_node_count, summary=origin.summary)


@object_type
class WaitEnding:
    """How a pod's wait for a node ended."""

    at: DateTime = attribute("When the pod was bound to a node or deleted.")
    node_name: str | None = attribute("The node that the pod was bound to. Null when the pod was deleted.")
    summary: str = attribute("The end of the wait in plain text, with the change that let the pod fit.")
