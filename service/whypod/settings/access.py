"""The `access` settings: authentication, and the hosts and origins that may call the service."""

from ipaddress import ip_address
from typing import Annotated, Literal, Self
from urllib.parse import SplitResult, urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, field_validator, model_validator
from pydantic_settings import NoDecode

from whypod.settings.base import ANY_CASE, Names, SettingsSection, split_on_commas

# No HMAC and no "none": with those, whoever can read the issuer's keys could sign.
Algorithm = Annotated[
    Literal["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"], ANY_CASE
]


def is_loopback(host: str) -> bool:
    """Whether this name or address always means the machine itself."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower().rstrip(".").rpartition(".")[2] == "localhost"


def _split_url(url: str) -> SplitResult:
    try:
        return urlsplit(url)
    except ValueError:
        raise ValueError("this is not an address") from None  # The original quotes it, with any password.


def trusted_url(url: str) -> str:
    """Require HTTPS or loopback for an issuer's URL, since whoever could change its keys could sign in as anyone."""
    parts = _split_url(url)
    if not parts.hostname or not (parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname))):
        raise ValueError("write an https:// address")
    if parts.username is not None:
        raise ValueError("write an address without a user name and password")
    return url


TrustedUrl = Annotated[str, AfterValidator(trusted_url)]


class OidcSettings(SettingsSection):
    issuer: TrustedUrl = Field(description="The issuer, exactly as in the `iss` claim.")
    audience: Names = Field(min_length=1, description="The `aud` claim must hold one of these.")
    algorithms: Annotated[list[Algorithm], NoDecode, BeforeValidator(split_on_commas)] = Field(
        default=["RS256"], min_length=1, description="The signature algorithms that are accepted."
    )
    jwks_url: TrustedUrl | None = Field(default=None, description="Where the keys are, in place of discovery.")
    groups_claim: str = Field(default="groups", description="The claim that lists groups. Dots lead into objects.")
    whole_fleet_groups: Names = Field(default=[], description="The groups whose members see the whole fleet.")
    proxy_header: str | None = Field(
        default=None, pattern=r"^[A-Za-z0-9-]+$", description="A header in which a proxy forwards the JWT."
    )


class AccessSettings(SettingsSection):
    tokens: bool = Field(default=False, description="Require a credential, and accept API tokens.")
    oidc: OidcSettings | None = Field(default=None, description="Require a credential, and accept this issuer's JWTs.")
    anonymous: bool = Field(default=False, description="Serve the whole fleet to whoever can connect, on any address.")
    allowed_hosts: Names = Field(default=[], description="Without authentication, further names for the Host header.")
    cors_origins: Names = Field(default=[], description="The origins whose pages may call the API.")
    metrics_token: SecretStr | None = Field(
        default=None, min_length=16, description="A bearer token that opens /metrics and nothing else."
    )
    alerts_token: SecretStr | None = Field(
        default=None, min_length=16, description="A bearer token that opens /alertmanager and nothing else."
    )
    public_metrics: bool = Field(default=False, description="Serve /metrics without a credential.")

    @property
    def authenticates(self) -> bool:
        return self.tokens or self.oidc is not None

    @field_validator("cors_origins")
    @classmethod
    def _origins(cls, origins: list[str]) -> list[str]:
        return [origin if origin == "*" else _origin(origin) for origin in origins]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.anonymous and self.authenticates:
            raise ValueError("anonymous cannot be combined with tokens or oidc")
        if "*" in self.cors_origins and not self.authenticates:
            raise ValueError("cors_origins may hold * only with tokens or oidc, or any web site could read the fleet")
        return self


def _origin(written: str) -> str:
    """Validate an origin, and return it in the form that a browser sends."""
    parts = _split_url(written.lower())
    usual_port = {"http": ":80", "https": ":443"}.get(parts.scheme)
    if not usual_port or not parts.hostname or parts.path.strip("/") or parts.query or set("*@") & set(parts.netloc):
        raise ValueError("write each origin like https://portal.example.com, without a path or a wildcard")
    return f"{parts.scheme}://{parts.netloc.removesuffix(usual_port)}"
