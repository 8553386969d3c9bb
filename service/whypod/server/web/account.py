"""What a page says about who is signed in, and about the part of the fleet that they see."""

from collections.abc import Sequence
from dataclasses import dataclass

from starlette.requests import Request

from whypod.advice.text.phrases import agree, listed
from whypod.server.auth.callers import caller_of, fleet_of, is_authenticated
from whypod.settings.scopes import WHOLE_FLEET, ScopeSettings

_MOST_NAMES = 20


@dataclass(frozen=True, slots=True)
class Account:
    name: str
    """The name of the token, or the subject of the JWT."""
    scopes: dict[str, str]
    """What each of the caller's scopes covers."""
    hidden: list[str]
    """What is hidden of nodes."""


def account_of(request: Request) -> Account | None:
    """Describes the caller, or returns None if nobody is signed in."""
    settings = fleet_of(request).settings
    if not (settings.access.authenticates and is_authenticated(request)):
        return None
    caller, known = caller_of(request), settings.scopes | {WHOLE_FLEET: ScopeSettings(namespaces=["*"])}
    policy = caller.scope.redaction_policy(settings)
    hidden = {"node names": policy.hides_node_names, "taint values": policy.hides_taint_values} if policy else {}
    return Account(
        caller.name.partition(":")[2],
        {name: _coverage(known[name]) for name in sorted(caller.scope.names & known.keys())},
        [what for what, is_hidden in hidden.items() if is_hidden],
    )


def _coverage(scope: ScopeSettings) -> str:
    selected = f" with {scope.cluster_selector}" if scope.cluster_selector else ""
    return f"{_named('namespace', scope.namespaces)} in {_named('cluster', scope.clusters)}{selected}"


def _named(noun: str, names: Sequence[str]) -> str:
    if "*" in names:
        return f"every {noun}"
    return f"the {agree(len(names), noun, f'{noun}s')} {listed(names, _MOST_NAMES)}"
