"""The `notifications` settings: where messages go, and the rules that say which are sent."""

import base64
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, field_validator, model_validator

from whypod.settings.base import ANY_CASE, Names, NamespacePatterns, SettingsSection, split_on_commas
from whypod.settings.clusters import TaintCategoryName

EventName = Annotated[
    Literal["stuck", "recovered", "alert", "no_execute_taint", "uncatalogued_taint", "device_taint"], ANY_CASE
]

_SHORTEST_KEY = 24
_DAY_MINUTES = 1440


def _web_address(text: str) -> str:
    """Validate an HTTP URL. The error does not repeat it, since it may be a credential."""
    text = text.strip().removeprefix("\ufeff")
    try:
        parts = urlsplit(text)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or not text.isprintable() or " " in text:
        raise ValueError("expected a URL that begins with https:// or http://")
    return text


def _base_address(text: str) -> str:
    if set("?#@()<>|").intersection(text):
        raise ValueError("expected only a scheme, a host and perhaps a path, such as https://whypod.example.com")
    return text.rstrip("/")


PublicUrl = Annotated[str, AfterValidator(_web_address), AfterValidator(_base_address)]


def signing_key(secret: SecretStr) -> bytes:
    """Decode a webhook's secret, which is base64 with an optional `whsec_` before it."""
    text = secret.get_secret_value().strip().removeprefix("whsec_")
    return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)


class DestinationSettings(SettingsSection):
    type: Annotated[Literal["slack", "mattermost", "teams", "webhook"], ANY_CASE] = Field(
        description="The format of the messages."
    )
    url: SecretStr = Field(description="Where they are posted.")
    secret: SecretStr | None = Field(default=None, description="The key with which a webhook's are signed.")

    @field_validator("url")
    @classmethod
    def _is_an_address(cls, url: SecretStr) -> SecretStr:
        return SecretStr(_web_address(url.get_secret_value()))

    @model_validator(mode="after")
    def _only_a_webhook_is_signed(self) -> Self:
        if self.type != "webhook":
            if self.secret:
                raise ValueError(f"a destination of the type {self.type} takes no secret")
            return self
        try:
            length = len(signing_key(self.secret)) if self.secret else 0
        except ValueError:
            length = 0
        if length < _SHORTEST_KEY:
            raise ValueError(
                f"a webhook needs a secret of {_SHORTEST_KEY}+ bytes in base64, as from `openssl rand -base64 32`"
            )
        return self


class RuleSettings(SettingsSection):
    destinations: Names = Field(min_length=1, description="The names of those that get its messages.")
    events: Annotated[list[EventName], BeforeValidator(split_on_commas)] = Field(
        default=["stuck", "recovered"], min_length=1, description="What it tells of."
    )
    scope: str | None = Field(default=None, description="What its messages may show. By default, its namespaces.")
    clusters: Names | None = Field(default=None, description="Only these clusters.")
    cluster_selector: str = Field(default="", description="Only the clusters whose labels match.")
    namespaces: NamespacePatterns | None = Field(default=None, description="Only the workloads of these namespaces.")
    include_placed: bool = Field(default=False, description="Count pods that have a node and have not started, too.")
    exclude_categories: Annotated[list[TaintCategoryName], BeforeValidator(split_on_commas)] = Field(
        default=[], description="Leave out the taints of these categories."
    )
    stuck_minutes: float = Field(default=10, gt=0, le=30 * _DAY_MINUTES, description="How long a pod must have waited.")
    recovery_minutes: float = Field(default=2, ge=0, le=_DAY_MINUTES, description="How long no pod must have waited.")
    gather_seconds: float = Field(default=30, ge=0, le=3600, description="How long a pool's new taints are gathered.")
    quiet_minutes: float = Field(
        default=30, ge=0, le=30 * _DAY_MINUTES, description="The least time between two alarms about one thing."
    )
    burst: int = Field(default=10, ge=1, description="The most alarms in ten minutes. One more sums up the rest.")


class NotificationSettings(SettingsSection):
    destinations: dict[str, DestinationSettings] = Field(default={}, description="Where messages go, by name.")
    rules: dict[str, RuleSettings] = Field(default={}, description="What is sent where, by name.")

    @model_validator(mode="after")
    def _destinations_exist(self) -> Self:
        for name, rule in self.rules.items():
            if unknown := [each for each in rule.destinations if each not in self.destinations]:
                known = ", ".join(self.destinations) or "none"
                # A URL in place of a name is an easy mistake.
                which = "a URL" if "/" in unknown[0] else f"the destination {unknown[0]}"
                raise ValueError(f"the rule {name} names {which}, but the destinations are: {known}")
        return self
