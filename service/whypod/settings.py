"""Every setting, declared once. A flag wins over a WHYPOD_ variable, and that over the config file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import platformdirs
import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict, SettingsError

from whypod.errors import InvalidInputError

CONFIG_VARIABLE = "WHYPOD_CONFIG"


def _split_on_commas(value: object) -> object:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


Names = Annotated[list[str], NoDecode, BeforeValidator(_split_on_commas)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class PoolSettings(Section):
    labels: dict[str, str] = Field(default={}, description="The labels that a new node gets.")
    taints: list[str] = Field(default=[], description="Its taints, as kubectl takes them.")
    allocatable: dict[str, str] = Field(
        default={}, description="What it offers to pods, in place of what the pool's present nodes offer."
    )
    max_size: int | None = Field(default=None, ge=0, description="The most nodes that the pool may have.")


class TaintSettings(Section):
    key: str = Field(min_length=1, description="The taint's key. It may hold `*`.")
    value: str | None = Field(default=None, description="Only this value.")
    meaning: str = Field(min_length=1, description="What the taint stands for, in a few words.")
    category: Literal["health", "drain", "startup", "system", "spot", "hardware", "dedicated"] = Field(
        default="dedicated", description="A health, drain or startup taint is never to be tolerated."
    )
    tolerance: Literal["sane", "reserved", "never"] = Field(default="reserved", description="Who may tolerate it.")
    set_by: str = Field(default="", description="Whoever puts it back, so that removing it is no fix.")
    remedy: str = Field(default="", description="What makes it go away, for one that must not be tolerated.")


AdmissionPlugin = Literal[
    "ExtendedResourceToleration", "OpenShiftNodeSelector", "PodNodeSelector", "PodTolerationRestriction"
]


class ClusterSettings(Section):
    context: str | None = Field(default=None, description="The kubeconfig context that this name is an alias for.")
    labels: dict[str, str] = Field(default={}, description="Labels of your choice, for `clusterSelector` to match.")
    pools: dict[str, PoolSettings] = Field(default={}, description="Templates of the pools that can grow, by name.")
    admission_plugins: list[AdmissionPlugin] | None = Field(
        default=None, description="The opt-in admission plugins that are on. An empty list says that none is."
    )
    default_node_selector: dict[str, str] = Field(
        default={}, description="What those plugins give the pods of a namespace that has no node selector."
    )


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="WHYPOD_", env_ignore_empty=True, extra="forbid", frozen=True)

    database_url: str | None = Field(default=None, description="A SQLAlchemy URL for SQLite or PostgreSQL.", repr=False)
    host: str = Field(default="127.0.0.1", description="The address to listen on.")
    port: int = Field(default=8000, ge=0, le=65535, description="The port to listen on.")
    kubeconfig: str | None = Field(
        default=None, description="The kubeconfig file, in place of KUBECONFIG and ~/.kube/config."
    )
    contexts: Names = Field(
        default=[], description="The kubeconfig contexts to collect from, in place of the current one."
    )
    all_contexts: bool = Field(default=False, description="Collect from every context of the kubeconfig.")
    interval: float = Field(default=5, ge=0.1, le=86400, description="Seconds between snapshots.")
    collect: bool = Field(default=True, description="Collect from clusters, and not only serve what is stored.")
    demo: bool = Field(default=False, description="Serve a generated sample fleet from a database of its own.")
    cache_megabytes: int = Field(
        default=512, ge=1, description="Roughly the most memory that cached cluster states take."
    )
    detail_days: int = Field(default=90, ge=1, le=36500, description="For how many days history is kept in detail.")
    rollup_months: int = Field(default=13, ge=1, le=1200, description="For how many months daily roll-ups are kept.")
    pool_labels: Names = Field(default=[], description="Node labels that name a pool, tried before the providers' own.")
    taints: list[TaintSettings] = Field(default=[], description="What your own taints mean.")
    clusters: dict[str, ClusterSettings] = Field(default={}, description="Settings for single clusters, by name.")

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
        """Cluster names by kubeconfig context."""
        return {cluster.context: name for name, cluster in self.clusters.items() if cluster.context}

    def cluster(self, name: str) -> ClusterSettings:
        return self.clusters.get(name) or ClusterSettings()


def load_settings(config_file: str | None = None, flags: Mapping[str, Any] | None = None) -> Settings:
    """A flag whose value is None was not given."""
    named = config_file or os.environ.get(CONFIG_VARIABLE)
    path = Path(named).expanduser() if named else platformdirs.user_config_path("whypod") / "config.yaml"
    written = _read_config(path) if named or path.exists() else {}
    given = {name: value for name, value in (flags or {}).items() if value is not None}
    try:
        return Settings(**written | EnvSettingsSource(Settings)() | given)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        places = f"{path}, " if written else ""
        raise InvalidInputError(f"Bad setting in {places}a WHYPOD_ variable or a flag. {'; '.join(problems)}") from None
    except SettingsError as error:
        raise InvalidInputError(f"A WHYPOD_ variable is not valid JSON: {error}") from None


def _read_config(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise InvalidInputError(f"{path}: {error.strerror}") from None
    except yaml.YAMLError as error:
        # The parser's own text quotes the line, which may hold a database password.
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        raise InvalidInputError(
            f"{path}{f', line {mark.line + 1}' if mark else ''}: {problem or 'not YAML text'}"
        ) from None
    if content is not None and not isinstance(content, dict):
        raise InvalidInputError(f"{path}: expected settings such as 'port: 8000', one on each line")
    settings = {str(key): value for key, value in (content or {}).items() if value is not None}
    if unknown := sorted(settings.keys() - Settings.model_fields.keys()):
        raise InvalidInputError(f"{path}: {unknown[0]} is no setting. They are: {', '.join(Settings.model_fields)}")
    return settings
