"""Opening the source that was chosen. Each imports only what it needs."""

import re
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from whypod.advice.wording import listed
from whypod.cli.origins import Choice, Origin, Wishes
from whypod.collect.live.targets import Target
from whypod.errors import NotFoundError
from whypod.terminal.screen import Screen, note, warn
from whypod.terminal.source import Source

if TYPE_CHECKING:
    from whypod.fleet import Fleet
    from whypod.store import Store
    from whypod.terminal.remote import Server

_SQLITE_FILE = re.compile(r"sqlite:///([^?%]+)")


def open_source(stack: ExitStack, wishes: Wishes, choice: Choice, namespace: str | None) -> Source:
    """`namespace` is the one that would do, where a cluster is read directly and its user may not list them all."""
    if choice.origin is Origin.SERVER:
        return open_server(stack, wishes, choice)
    fleet = open_fleet(stack, wishes, choice, namespace)
    from whypod.terminal.local import LocalSource

    return LocalSource(fleet)


def open_server(stack: ExitStack, wishes: Wishes, choice: Choice) -> "Server":
    from whypod.terminal.remote import Server, read_token

    settings = wishes.settings
    token = settings.token.get_secret_value() if settings.token else None
    server = Server(choice.url, read_token(token, settings.token_file))
    stack.callback(server.close)
    if server.exposes_token:
        warn(f"The token goes to {server.url} unencrypted. Use https.")
    if choice.is_sample:
        note(f"This is the sample fleet at {server.url}. None of it is real.")
    return server


def open_fleet(stack: ExitStack, wishes: Wishes, choice: Choice, namespace: str | None = None) -> "Fleet":
    from whypod.cli.logs import configure_logging
    from whypod.cli.sample import sample_store
    from whypod.fleet import Fleet
    from whypod.store import Store, default_database_url

    settings = wishes.settings
    configure_logging(settings.model_copy(update={"log_level": "warning"}))
    if choice.origin is Origin.DEMO:
        return Fleet(sample_store(stack), settings)
    if choice.origin is Origin.DATABASE:
        url = settings.database_url or default_database_url()
        # Opening it would create it, and a mistyped name would leave a file behind.
        if settings.database_url and (file := _SQLITE_FILE.fullmatch(url)) and not Path(file[1]).exists():
            raise NotFoundError(f"There is no database at {file[1]}. `serve` or `import` creates one.")
        return Fleet(stack.enter_context(Store.open(url)), settings)
    targets = wishes.targets()
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="whypod-"))
    store = stack.enter_context(Store.open(f"sqlite:///{folder}/direct.db"))
    for target in targets:
        _read_into(store, wishes, target, namespace)
    return Fleet(store, settings)


def _read_into(store: "Store", wishes: Wishes, target: Target, namespace: str | None) -> None:
    from whypod.collect.live.once import list_cluster
    from whypod.fleet.pool_templates import pool_labels

    with Screen(stderr=True).progress() as show:
        show(f"Connecting to {target.name}")
        snapshot = list_cluster(
            target, namespace, lambda done, total: show(f"Reading {target.name}: {done} of {total} lists")
        )
        show(f"Indexing {target.name}")
        with store.writer(target.name, interval=None, pool_labels=pool_labels(wishes.settings)) as writer:
            writer.commit(snapshot)
    kinds_by_reason: dict[str, list[str]] = {}
    for kind, reason in snapshot.unreadable.items():
        kinds_by_reason.setdefault(reason, []).append(kind)
    for reason, kinds in kinds_by_reason.items():
        warn(f"The {listed(kinds)} objects of {target.name} are not all known: {reason}.")
