"""The `limits` settings: how much a request and a caller may ask for. docs/operating/limits.md lists them."""

from pydantic import Field

from whypod.settings.base import SettingsSection


class LimitSettings(SettingsSection):
    body_bytes: int = Field(default=8 * 2**20, ge=1024, description="The size of a request's body.")
    audit_body_bytes: int = Field(default=64 * 2**20, ge=1024, description="The size of a batch of audit events.")
    query_tokens: int = Field(default=10_000, ge=200, description="Names, values and punctuation marks in a query.")
    query_depth: int = Field(default=20, ge=1, le=50, description="How deep a query's fields nest.")
    query_aliases: int = Field(default=200, ge=0, description="Aliases in a query.")
    query_cost: int = Field(default=2_000_000, ge=1, description="The estimated work of a query.")
    request_seconds: float = Field(default=30, gt=0, le=3600, description="The time that a request may take.")
    manifest_placements: int = Field(default=5000, ge=1, description="A manifest's workloads times the clusters.")
    subscriptions: int = Field(default=100, ge=0, description="Open subscriptions of one caller.")
    requests_per_second: float = Field(default=1000, gt=0, description="Requests of one caller.")
    failed_authentications_per_minute: int = Field(default=60, ge=1, description="Refused credentials of one address.")
    workers: int = Field(default=8, ge=1, le=256, description="Requests that are worked on at once.")
    workers_per_caller: int = Field(default=4, ge=1, description="Of those, the most that one caller has.")
    queued_per_caller: int = Field(default=200, ge=0, description="Requests of one caller that wait for a worker.")

    def exceeded(self, setting: str, what: str) -> str:
        """Write the error message for a limit: what happened, then the limit's value and its setting."""
        return f"{what} The limit is {getattr(self, setting):,.10g} (limits.{setting})."
