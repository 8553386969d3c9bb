"""The parameters of a request for a web page, and the links from that page to others at the same moment."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from starlette.requests import Request

from whypod.core.errors import InvalidInputError
from whypod.core.time import Millis
from whypod.fleet import links
from whypod.fleet.views import ClusterView
from whypod.kube.moments import parse_moment
from whypod.kube.workloads import WorkloadKey
from whypod.server.web.account import Account, account_of

T = TypeVar("T")

CURSORS = ("after", "pools_after", "nodes_after", "pods_after", "events_after")


@dataclass(frozen=True, slots=True)
class PageRequest:
    """A page's path and parameters. Templates call its methods to make links that keep the `at` parameter."""

    root: str
    """The relative path to `/`, so that the pages also work behind a proxy that serves them under a prefix."""
    path: str
    parameters: Mapping[str, str]
    """The query's and the form's values. Empty ones are dropped, since a form sends its untouched fields so."""
    account: Account | None = None
    at: Millis | None = None
    now: Millis | None = None
    problems: Mapping[str, str] = field(default_factory=dict)
    """The message for each parameter that cannot be used. Its field keeps the text, and `get` treats it as absent."""
    optional_names: list[str] = field(default_factory=list)
    """The given parameters that the handler has read and could do without, in the order of reading."""

    @classmethod
    def of(cls, request: Request, form: Mapping[str, str] | None = None) -> "PageRequest":
        path = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
        given = {**request.query_params, **(form or {})}
        root = "/".join([".."] * (path.count("/") - 1)) or "."
        return cls(root, path, {name: value for name, value in given.items() if value.strip()}, account_of(request))

    def with_clock(self, now: Millis) -> "PageRequest":
        """Returns a copy that knows the current time, and has parsed the `at` parameter against it."""
        try:
            text = self.get("at")
            return replace(self, now=now, at=None if text is None else parse_moment(text, now), optional_names=[])
        except InvalidInputError as error:
            return replace(self, now=now).with_problem("at", str(error))

    def with_moment(self, at: Millis | None) -> "PageRequest":
        return replace(self, at=at)

    def with_problem(self, name: str, message: str) -> "PageRequest":
        return replace(self, problems={**self.problems, name: message}, optional_names=[])

    def moment_of(self, cluster: ClusterView) -> Millis | None:
        """Returns the moment at which a link will always show what this page shows of the cluster."""
        return cluster.as_of if self.at is None else self.at

    def get(self, name: str) -> str | None:
        if name not in self.parameters or name in self.problems:
            return None
        if name not in self.optional_names:
            self.optional_names.append(name)
        if "\0" in self.parameters[name]:
            raise InvalidInputError(f"`{name}` holds a NUL character.")
        return self.parameters[name].strip()

    def require(self, name: str) -> str:
        if (value := self.get(name)) is None:
            raise InvalidInputError(f"The address lacks `{name}`. It may have been cut short when it was copied.")
        self.optional_names.remove(name)
        return value

    def one_or_all(self, name: str) -> list[str] | None:
        """Returns a parameter as the filters take it: a list of one value, or None for all."""
        return [value] if (value := self.get(name)) else None

    def choice(self, name: str, choices: Mapping[str, T]) -> T | None:
        value = self.get(name)
        if value is not None and value not in choices:
            raise InvalidInputError(f"`{name}` cannot be {value!r}. Choose among: {', '.join(choices)}.")
        return None if value is None else choices[value]

    @property
    def kept(self) -> dict[str, str]:
        """The parameters that still apply at another moment: all but `at` and the cursors."""
        return {name: value for name, value in self.parameters.items() if name not in ("at", *CURSORS)}

    def here(self, **changes: str | int | None) -> str:
        """Links to the first page of this list, with some parameters changed."""
        return self.to(self.path, **{**self.kept, **changes})

    def this_page(self) -> str:
        return self.here(**{name: self.parameters.get(name) for name in CURSORS})

    def to(self, view: str, /, **parameters: str | int | None) -> str:
        return self.root + links.path(view, self.at, **parameters)

    def cluster(self, name: str) -> str:
        return self.root + links.cluster(name, self.at)

    def workload(self, cluster: str, key: WorkloadKey) -> str:
        return self.root + links.workload(cluster, *key, self.at)

    def pod(self, cluster: str, namespace: str, name: str) -> str:
        return self.root + links.pod(cluster, namespace, name, self.at)

    def wait(self, cluster: str, wait_id: int) -> str:
        return self.root + links.wait(cluster, wait_id, self.at)

    def node(self, cluster: str, name: str) -> str:
        return self.root + links.node(cluster, name, self.at)

    def pool(self, cluster: str, name: str | None) -> str:
        return self.root + links.pool(cluster, name, self.at)

    def timeline(self, cluster: str, pool: str | None = None) -> str:
        return self.root + links.timeline(cluster, pool, self.at)
