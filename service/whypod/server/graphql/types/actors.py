"""The GraphQL type for whoever made a change to a node."""

from collections.abc import Iterable

from whypod.advice.text.actors import MOST_ACTORS, distinct_actors
from whypod.history import spans
from whypod.kube import audit
from whypod.server.graphql.declarations import DateTime, attribute, object_type

UNKNOWN_ACTOR = "Null if no audit event matches the change, or if your scope does not show users."
KNOWN_ACTORS = (
    f"The first {MOST_ACTORS} users who made the changes, each once. It lacks those for whom no audit event matches,"
    " and is empty if your scope does not show users."
)


@object_type
class Actor:
    """The user who made a change to a node, according to the API server's audit log."""

    user: str = attribute("The user's name in Kubernetes. Under impersonation, it is the impersonated name.")
    real_user: str | None = attribute(
        "Who was behind that name: the impersonator or, on EKS, the IAM identity. Null if there was nobody else."
    )
    client: str | None = attribute("The program that was used, as the first word of its User-Agent.")
    at: DateTime = attribute("When the API server received the request.")
    confirmed: bool = attribute(
        "Whether this request is known to have made the change. If not, it might only have repeated a change whose own"
        " request is missing from the log."
    )

    @classmethod
    def of(cls, actor: audit.Actor) -> "Actor":
        return cls(
            user=actor.user, real_user=actor.real_user, client=actor.client, at=actor.at, confirmed=actor.confirmed
        )

    @classmethod
    def among(cls, actors: Iterable[audit.Actor | None]) -> "list[Actor]":
        return [cls.of(each) for each in distinct_actors(actors)]


@object_type
class UserTaintChanges:
    """How often one user put a taint, whatever its value, on the nodes of a cluster, and took it off."""

    cluster_name: str = attribute("The name of the cluster.")
    actor: Actor = attribute("The user, with the client and the time of the last of these changes.")
    taint: str = attribute("The taint, as `key:Effect`.")
    additions: int = attribute("How many times the user added it to a node, or gave it another value.")
    removals: int = attribute("How many times the user removed it from a node.")

    @classmethod
    def of(cls, row: spans.UserTaintChanges) -> "UserTaintChanges":
        return cls(
            cluster_name=row.cluster,
            actor=Actor.of(row.actor),
            taint=f"{row.key}:{row.effect}",
            additions=row.additions,
            removals=row.removals,
        )
