"""Declares and loads the settings. A flag wins over a WHYPOD_ variable, and that over the config file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import platformdirs
from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from whypod.core.errors import InvalidInputError
from whypod.settings.access import AccessSettings
from whypod.settings.base import ANY_CASE, Names
from whypod.settings.chat import ChatName, ChatSettings
from whypod.settings.clusters import ClusterSettings, TaintSettings
from whypod.settings.config_file import read_config
from whypod.settings.limits import LimitSettings
from whypod.settings.notifications import NotificationSettings, PublicUrl
from whypod.settings.passwords import url_with_password
from whypod.settings.scopes import WHOLE_FLEET, ScopeSettings
from whypod.settings.variables import merged, with_nested_variables

CONFIG_VARIABLE = "WHYPOD_CONFIG"

_NO_CLUSTER_SETTINGS = ClusterSettings()


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="WHYPOD_", env_ignore_empty=True, extra="forbid", frozen=True)

    database_url: str | None = Field(default=None, description="A SQLAlchemy URL for SQLite or PostgreSQL.", repr=False)
    database_password: SecretStr | None = Field(default=None, description="PostgreSQL's password, without escapes.")
    database_password_file: str | None = Field(default=None, description="A file that holds that password.")
    database_wait_seconds: float = Field(
        default=120, ge=0, description="Seconds for which a service waits for PostgreSQL."
    )
    log_format: Annotated[Literal["text", "json"], ANY_CASE] = Field(
        default="text", description="The form of the log's lines."
    )
    log_level: Annotated[Literal["debug", "info", "warning", "error"], ANY_CASE] = Field(
        default="info", description="The least to log."
    )
    log_requests: bool = Field(default=False, description="Log each HTTP request, without its query string.")
    host: str = Field(default="127.0.0.1", description="The address to listen on.")
    port: int = Field(default=8000, ge=0, le=65535, description="The port to listen on.")
    processes: int | None = Field(
        default=None, ge=1, le=64, description="How many processes serve requests. By default, up to 4 that fit."
    )
    public_url: PublicUrl | None = Field(default=None, description="Where people open the web page, for links.")
    kubeconfig: str | None = Field(
        default=None, description="The kubeconfig file, in place of KUBECONFIG and ~/.kube/config."
    )
    contexts: Names = Field(
        default=[], description="The kubeconfig contexts to collect from, in place of the current one."
    )
    all_contexts: bool = Field(default=False, description="Collect from every context of the kubeconfig.")
    cluster_name: str | None = Field(default=None, description="The name of the one cluster that is collected.")
    interval: float = Field(default=5, ge=0.1, le=86400, description="Seconds between snapshots.")
    risk_cpu_share: float = Field(
        default=0.05,
        ge=0,
        le=1,
        description="The share of one core that a collector spends on risks. 0 turns that off.",
    )
    collect: bool = Field(default=True, description="Collect from clusters, and not only serve what is stored.")
    demo: bool = Field(default=False, description="Serve a generated sample fleet from a database of its own.")
    server: str | None = Field(default=None, description="The whypod server that the commands ask.")
    token: SecretStr | None = Field(default=None, description="The bearer token for that server.")
    token_file: str | None = Field(default=None, description="A file that holds that token.")
    answers_megabytes: int = Field(default=96, ge=0, description="Roughly the most memory that kept answers take.")
    cache_megabytes: int = Field(
        default=512, ge=1, description="Roughly the most memory that cached cluster states take."
    )
    detail_days: int | None = Field(
        default=None, ge=1, le=36500, description="For how many days history is kept in detail. The database keeps it."
    )
    rollup_months: int | None = Field(
        default=None, ge=1, le=1200, description="For how many months daily roll-ups are kept. The database keeps it."
    )
    pool_labels: Names = Field(default=[], description="Node labels that name a pool, tried before the providers' own.")
    team_label: str = Field(
        default="team",
        pattern=r"^([a-z0-9.-]+/)?[A-Za-z0-9_.-]+$",
        description="The namespace label by whose value reports name a team.",
    )
    taints: list[TaintSettings] = Field(default=[], description="What your own taints mean.")
    clusters: dict[str, ClusterSettings] = Field(default={}, description="Settings for single clusters, by name.")
    scopes: dict[str, ScopeSettings] = Field(default={}, description="What a group of callers may see, by name.")
    chat: dict[ChatName, ChatSettings] = Field(default={}, description="Slack and Mattermost commands, by name.")
    access: AccessSettings = Field(default=AccessSettings(), description="Who may call the service.")
    notifications: NotificationSettings = Field(default=NotificationSettings(), description="What to tell whom.")
    limits: LimitSettings = Field(default=LimitSettings(), description="How much a request and a caller may ask for.")

    @field_validator("database_url")
    @classmethod
    def _without_line_break(cls, url: str | None) -> str | None:
        """Strip the line break that ends a Secret made from a file. It would join the database's name."""
        return url and url.strip()

    @field_validator("scopes")
    @classmethod
    def _built_in_scope_stays(cls, scopes: dict[str, ScopeSettings]) -> dict[str, ScopeSettings]:
        if WHOLE_FLEET in scopes:
            raise ValueError(f"the scope {WHOLE_FLEET} is built in, so choose another name")
        return scopes

    @field_validator("clusters")
    @classmethod
    def _one_name_per_context(cls, clusters: dict[str, ClusterSettings]) -> dict[str, ClusterSettings]:
        names: dict[str, str] = {}
        for name, cluster in clusters.items():
            if cluster.context and names.setdefault(cluster.context, name) != name:
                other = names[cluster.context]
                raise ValueError(f"{other} and {name} are both aliases for the context {cluster.context}")
        return clusters

    @property
    def aliases(self) -> dict[str, str]:
        """The cluster name that the settings give to each kubeconfig context."""
        return {cluster.context: name for name, cluster in self.clusters.items() if cluster.context}

    def cluster(self, name: str) -> ClusterSettings:
        return self.clusters.get(name) or _NO_CLUSTER_SETTINGS


def load_settings(config_file: str | None = None, flags: Mapping[str, Any] | None = None) -> Settings:
    """Merge the config file, the variables and the flags, and validate them. A flag that is None is ignored."""
    named = config_file or os.environ.get(CONFIG_VARIABLE)
    path = Path(named).expanduser() if named else platformdirs.user_config_path("whypod") / "config.yaml"
    written = read_config(path, Settings.model_fields) if named or path.exists() else {}
    given = {name: value for name, value in (flags or {}).items() if value is not None}
    try:
        plain = merged(written, EnvSettingsSource(Settings)())
        if str(plain.get("port")).startswith("tcp://"):  # Kubernetes sets this beside a Service named whypod.
            plain["port"] = written.get("port", Settings.model_fields["port"].default)
        settings = Settings(**merged(with_nested_variables(Settings, plain, os.environ), given))
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, each['loc']))}: {_problem(each['type'], each['msg'])}" for each in error.errors()
        )
        places = f"{path}, " if written else ""
        raise InvalidInputError(f"Bad setting in {places}a WHYPOD_ variable or a flag. {'; '.join(problems)}") from None
    except SettingsError as error:
        raise InvalidInputError(f"A WHYPOD_ variable is not valid JSON: {error}") from None
    url = url_with_password(settings.database_url, settings.database_password, settings.database_password_file)
    return settings.model_copy(update={"database_url": url})


def _problem(kind: str, message: str) -> str:
    plain = {"extra_forbidden": "there is no such setting", "missing": "it is required"}
    return plain.get(kind) or message.removeprefix("Value error, ")
