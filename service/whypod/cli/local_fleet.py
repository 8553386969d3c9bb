"""Opens a fleet within this process: the sample, a database, or clusters that are listed once.

The store is slow to import, so it is imported only when a command needs it.
"""

import re
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from whypod.advice.text.phrases import listed
from whypod.cli.client.source_choice import ChosenSource, Origin, SourceOptions
from whypod.cli.screen import Screen, warn
from whypod.core.errors import NotFoundError
from whypod.ingest.live.targets import ClusterTarget

if TYPE_CHECKING:
    from whypod.fleet.fleet import Fleet
    from whypod.store.store import Store

_SQLITE_FILE = re.compile(r"sqlite:///([^?%]+)")


def open_fleet(
    stack: ExitStack, source_options: SourceOptions, choice: ChosenSource, namespace: str | None = None
) -> "Fleet":
    from whypod.cli.stores import open_store, sample_store
    from whypod.core.logs import configure_logging
    from whypod.fleet.fleet import Fleet
    from whypod.store.store import Store

    settings = source_options.settings
    configure_logging(settings.log_format, "warning")
    if choice.origin is Origin.DEMO:
        return Fleet(sample_store(stack), settings)
    if choice.origin is Origin.DATABASE:
        # Opening it would create it, and a mistyped name would leave a file behind.
        if (file := _SQLITE_FILE.fullmatch(settings.database_url or "")) and not Path(file[1]).exists():
            raise NotFoundError(f"There is no database at {file[1]}. `serve` or `import` creates one.")
        return Fleet(stack.enter_context(open_store(settings)), settings)
    targets = source_options.targets()
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="whypod-"))
    store = stack.enter_context(Store.open(f"sqlite:///{folder}/direct.db"))
    fleet = Fleet(store, settings)
    for target in targets:
        _read_into(store, fleet, source_options, target, namespace)
    return fleet


def _read_into(
    store: "Store", fleet: "Fleet", source_options: SourceOptions, target: ClusterTarget, namespace: str | None
) -> None:
    from whypod.advice.configuration import pool_labels
    from whypod.fleet.scope.scope import EVERYTHING
    from whypod.ingest.live.once import list_cluster
    from whypod.ingest.recorder.recorder import Recorder

    with Screen(stderr=True).progress() as show:
        show(f"Connecting to {target.name}")
        snapshot = list_cluster(
            target, namespace, lambda done, total: show(f"Reading {target.name}: {done} of {total} lists")
        )
        show(f"Indexing {target.name}")
        labels = pool_labels(source_options.settings)
        with store.writer(target.name, interval=None, pool_labels=labels) as writer:
            writer.commit(snapshot)
        # The workloads that wait without a pod are known only from what is recorded. The answer reuses the state.
        view = fleet.request_context(EVERYTHING).cluster(target.name)
        Recorder(store, target.name, labels, watched=False, state_at=lambda _: view.state).catch_up()
    kinds_by_reason: dict[str, list[str]] = {}
    for kind, reason in snapshot.unreadable.items():
        kinds_by_reason.setdefault(reason, []).append(kind)
    for reason, kinds in kinds_by_reason.items():
        warn(f"The {listed(kinds)} objects of {target.name} are not all known: {reason}.")
