"""From a question's flags to a session with its source. Only the source that is chosen gets imported."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import click

from whypod.advice.text.phrases import listed
from whypod.cli.client.contexts import OtherClusterError, is_another_cluster
from whypod.cli.client.session import ContextDefaults, Session
from whypod.cli.client.source import Source
from whypod.cli.client.source_choice import ChosenSource, Origin, SourceOptions
from whypod.cli.local_fleet import open_fleet
from whypod.cli.screen import Screen, note, warn
from whypod.core.clock import now
from whypod.core.errors import InvalidInputError, NotFoundError
from whypod.ingest.live.targets import default_namespace
from whypod.kube.moments import parse_moment
from whypod.settings import load_settings

if TYPE_CHECKING:
    from whypod.cli.client.remote import Server

_SOURCE_FLAGS = {"server": Origin.SERVER, "database_url": Origin.DATABASE, "direct": Origin.DIRECT, "demo": Origin.DEMO}
_SETTING_FLAGS = ("server", "token_file", "database_url", "kubeconfig")


def source_options_of(flags: dict[str, Any], *, needs_history: bool = False) -> SourceOptions:
    _refuse_together(flags, *_SOURCE_FLAGS)
    _refuse_together(flags, "context", "cluster", "cluster_selector", "all_clusters")
    # An unset variable in `--server "$URL"` must not send the question elsewhere.
    for name in (*_SETTING_FLAGS, "context", "cluster_selector", "at"):
        if flags.get(name) == "":
            raise click.UsageError(f"{_flag(name)} is empty.")
    return SourceOptions(
        load_settings(flags["config"], {name: flags.get(name) for name in _SETTING_FLAGS}),
        flagged=next((origin for name, origin in _SOURCE_FLAGS.items() if flags.get(name)), None),
        names_kubeconfig=bool(flags.get("kubeconfig")),
        context=flags.get("context"),
        clusters=flags.get("cluster", ()),
        all_clusters=bool(flags.get("all_clusters") or flags.get("cluster_selector")),
        cluster_selector=flags.get("cluster_selector"),
        needs_history=needs_history or bool(flags.get("at")),
    )


@contextmanager
def session_of(
    flags: dict[str, Any], *, needs_history: bool = False, uses_context: bool = True, source: Source | None = None
) -> Iterator[Session]:
    """Open the source that the flags choose, unless the caller keeps it open and passes it as `source`.

    A command that `uses_context` is never answered from another cluster of the context's name.
    """
    source_options = source_options_of(flags, needs_history=needs_history)
    choice = source_options.choose()
    with ExitStack() as stack:
        session = _open_session(stack, flags, source_options, choice, source)
        meant = session.named_clusters or ([session.defaults.cluster] if session.defaults else [])
        try:
            for name in meant if uses_context else ():
                session.check_context(name)
        except OtherClusterError as error:
            if not choice.was_found or source_options.needs_history:
                raise
            note(f"The running server knows another cluster as {error.cluster}, so yours is read directly.")
            session = _open_session(stack, flags, source_options, ChosenSource(Origin.DIRECT))
        yield session


def _open_session(
    stack: ExitStack,
    flags: dict[str, Any],
    source_options: SourceOptions,
    choice: ChosenSource,
    opened: Source | None = None,
) -> Session:
    if flags.get("at"):
        parse_moment(flags["at"], now())  # A mistyped time is refused before the source is opened.
    if choice.is_sample and source_options.context:
        raise InvalidInputError("The sample fleet has no contexts. Name its clusters with --cluster.")
    ignores_context = choice.is_sample or (source_options.all_clusters and choice.origin is not Origin.DIRECT)
    target = None if ignores_context else source_options.home
    home = ContextDefaults(target.name, default_namespace(target) or "default") if target else None
    clusters, everywhere = source_options.clusters, flags.get("all_namespaces", False)
    if choice.origin is Origin.DIRECT:
        clusters = tuple(each.name for each in source_options.targets())
    is_context_cluster = home and not source_options.all_clusters and clusters == (home.cluster,)
    is_namespaced = "namespace" in flags and not everywhere
    own = (flags["namespace"] or (home.namespace if home and is_context_cluster else None)) if is_namespaced else None
    source = opened or open_source(stack, source_options, choice, own)

    @cache
    def check_context(name: str) -> None:
        if choice.is_sample or choice.origin is Origin.DIRECT or name not in session.known:
            return
        if (context := source_options.context_named(name)) and is_another_cluster(source, session.known[name], context):
            raise OtherClusterError(name)

    session = Session(
        source,
        Screen(flags["output"]),
        flags.get("at"),
        home,
        named_clusters=clusters,
        all_clusters=source_options.all_clusters,
        named_namespace=flags.get("namespace") if is_namespaced else None,
        all_namespaces=everywhere,
        cluster_selector=source_options.cluster_selector,
        check_context=check_context,
    )
    if source_options.context and home and home.cluster not in session.known:
        raise NotFoundError(
            f"The context {source_options.context} is none of the known clusters: {listed(session.known, 20)}. "
            "Name one with --cluster, or read the context itself with --direct."
        )
    return session


def open_source(
    stack: ExitStack, source_options: SourceOptions, choice: ChosenSource, namespace: str | None = None
) -> Source:
    """`namespace` is the one that would do, where a cluster is read directly and its user may not list them all."""
    if choice.origin is Origin.SERVER:
        return open_server(stack, source_options, choice)
    fleet = open_fleet(stack, source_options, choice, namespace)
    from whypod.cli.client.local import LocalSource

    return LocalSource(fleet)


def open_server(stack: ExitStack, source_options: SourceOptions, choice: ChosenSource) -> "Server":
    # httpx would import its own command line, and rich with it. It does without if that import fails.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    from whypod.cli.client.remote import Server, read_token

    settings = source_options.settings
    token = settings.token.get_secret_value() if settings.token else None
    server = Server(choice.url, read_token(token, settings.token_file))
    stack.callback(server.close)
    if server.exposes_token:
        warn(f"The token goes to {server.url} unencrypted. Use https.")
    if choice.is_sample:
        note(f"This is the sample fleet at {server.url}. None of it is real.")
    return server


def _refuse_together(flags: dict[str, Any], *names: str) -> None:
    if len(given := [_flag(name) for name in names if flags.get(name)]) > 1:
        raise click.UsageError(f"{listed(given, 4)} do not go together.")


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
