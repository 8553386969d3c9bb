"""Turns a credential into a caller with a scope, and enforces the limits on each caller."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import structlog

from whypod.core.errors import ForbiddenError, RateLimitedError, UnauthenticatedError
from whypod.fleet.fleet import Fleet
from whypod.fleet.scope.scope import EVERYTHING, Scope
from whypod.server.auth.rates import RateLimiter
from whypod.server.auth.tokens import PREFIX, TokenVerifier
from whypod.settings.scopes import WHOLE_FLEET

_log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Caller:
    """Whoever sent a request, and what they may see."""

    name: str
    """Identifies the caller in logs and rate limits. It never holds a credential."""
    scope: Scope


class Authenticator:
    """Verifies API tokens and JWTs, and counts each caller's requests and subscriptions against the limits.

    The settings alone decide whether a credential is needed, and never which tokens exist.
    """

    def __init__(self, fleet: Fleet) -> None:
        self._settings = fleet.settings
        self._limits = fleet.settings.limits
        access = fleet.settings.access
        self._tokens = TokenVerifier(fleet.tokens, fleet.now)
        self._jwts = None
        if access.oidc:
            from whypod.server.auth.oidc import JwtVerifier  # Its cryptography takes 8 MB.

            self._jwts = JwtVerifier(access.oidc)
        self._requests = RateLimiter(self._limits.requests_per_second, 1)
        self._failures = RateLimiter(self._limits.failed_authentications_per_minute, 60)
        self._subscriptions: Counter[str] = Counter()

    async def identify(self, credential: str | None, address: str) -> Caller:
        """Return the caller that a credential belongs to, or raise.

        An address that has failed too often still passes with a good credential, since it may be a proxy that all
        callers share.
        """
        if not self._settings.access.authenticates:
            return Caller(f"anonymous:{address}", EVERYTHING)
        if not credential:
            raise UnauthenticatedError("This needs a credential. Send the header `Authorization: Bearer TOKEN`.")
        try:
            return await self._verify(credential, address)
        except UnauthenticatedError as error:
            self.count_failure(address, error)
            _log.info("credential refused", address=address, reason=str(error))
            raise

    async def verify_audit_token(self, credential: str | None, cluster: str, address: str) -> None:
        """Raise unless the token may post the cluster's audit events. It is needed even where reading needs none."""
        how = "`whypod token create NAME --audit CLUSTER` makes one"
        if not credential:
            raise UnauthenticatedError(f"This needs an audit token: {how}. An API server sends it only over HTTPS.")
        token = await self._tokens.verify(credential, reload_if_unknown=not self._failures.is_used_up(address))
        if token.audited_cluster != cluster:
            raise ForbiddenError(f"This is not an audit token of that cluster: {how}.")

    def count_failure(self, address: str, error: UnauthenticatedError) -> None:
        """Count a refused credential against its address, and raise `RateLimitedError` if there were too many."""
        if wait := self._failures.take(address):
            refusal = self._limits.exceeded("failed_authentications_per_minute", "Too many credentials failed.")
            raise RateLimitedError(f"{refusal} {error}", wait) from None

    async def identify_again(self, credential: str, address: str) -> Caller:
        """Verify an open connection's credential again. A refusal is not counted against its address."""
        return await self._verify(credential, address)

    def count_request(self, caller: Caller) -> None:
        if wait := self._requests.take(caller.name):
            raise RateLimitedError(self._limits.exceeded("requests_per_second", "Requests come too fast."), wait)

    @contextmanager
    def subscription(self, caller: Caller) -> Iterator[None]:
        """Count one open subscription against the caller's limit, for as long as the `with` statement lasts."""
        if self._subscriptions[caller.name] >= self._limits.subscriptions:
            raise RateLimitedError(self._limits.exceeded("subscriptions", "Too many subscriptions are open."), 10)
        self._subscriptions[caller.name] += 1
        try:
            yield
        finally:
            self._subscriptions[caller.name] -= 1
            if not self._subscriptions[caller.name]:
                del self._subscriptions[caller.name]

    async def _verify(self, credential: str, address: str) -> Caller:
        if self._jwts and not credential.startswith(PREFIX):
            identity = await self._jwts.verify(credential)
            return Caller(f"oidc:{identity.subject}", self._scope_of_groups(identity.groups))
        if not self._settings.access.tokens:
            raise UnauthenticatedError("API tokens are not accepted here (access.tokens). Send a JWT.")
        token = await self._tokens.verify(credential, reload_if_unknown=not self._failures.is_used_up(address))
        if token.audited_cluster is not None:
            raise ForbiddenError("This token can only post audit events.")
        names = frozenset(token.scopes).intersection([WHOLE_FLEET, *self._settings.scopes])
        if not names:
            raise ForbiddenError(f"The token's scopes are not in this server's settings: {', '.join(token.scopes)}.")
        return Caller(f"token:{token.name}", Scope(names))

    def _scope_of_groups(self, groups: list[str]) -> Scope:
        oidc = self._settings.access.oidc
        assert oidc is not None
        if not set(groups).isdisjoint(oidc.whole_fleet_groups):
            return EVERYTHING
        scope = Scope.of_groups(self._settings, groups)
        if not scope.names:
            raise ForbiddenError(
                f"No group in your token's claim {oidc.groups_claim!r} has a scope."
                " Ask for one to be added to `scopes.NAME.groups`."
            )
        return scope
