"""`whypod serve`."""

import signal
import socket
from contextlib import ExitStack, suppress

import click
import uvicorn

from whypod.advice.wording import listed
from whypod.cli.collector import supervised_collector
from whypod.cli.logs import configure_logging
from whypod.cli.sample import sample_store
from whypod.collect.live import Target, find_targets
from whypod.errors import InvalidInputError, UnavailableError
from whypod.fleet import Fleet
from whypod.fleet.collecting import enrol
from whypod.fleet.retention import pruning_in_background
from whypod.server.app import create_app
from whypod.settings import Settings
from whypod.store import Store, default_database_url

_NOTHING_TO_COLLECT = """There is no cluster to collect from: no kubeconfig was found, and this is not a pod.

  whypod serve --kubeconfig FILE          collect from a cluster
  whypod serve --demo                     look around a sample fleet
  whypod import FILE --cluster NAME       load what `kubectl get nodes,pods -A -o json` wrote
  whypod serve --no-collect               serve only what is imported, or collected elsewhere"""


def run_service(settings: Settings, *, or_demo: bool) -> None:
    configure_logging()
    # uvicorn raises the signal again once it has stopped. As an exception, that lets the collector stop cleanly too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        listener = stack.enter_context(_listen(settings))
        store = sample_store(stack) if settings.demo else _real_store(stack, settings, or_demo)
        host, port = listener.getsockname()[:2]
        click.echo(f"GraphQL is at http://{f'[{host}]' if ':' in host else host}:{port}/graphql (Ctrl-C stops it).")
        config = uvicorn.Config(create_app(Fleet(store, settings)), log_config=None, access_log=False)
        uvicorn.Server(config).run([listener])


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (while")[0]
        address = f"{settings.host}:{settings.port}"
        raise UnavailableError(f"Cannot listen on {address}: {reason}. Choose another --port or --host.") from None
    # Connections inherit it. Without it, each answer on a kept connection waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _real_store(stack: ExitStack, settings: Settings, or_demo: bool) -> Store:
    targets = _targets(settings)
    url = settings.database_url or default_database_url()
    store = stack.enter_context(Store.open(url))
    stored = [record.name for record in store.clusters()]
    if targets:
        enrol(store, targets, settings.interval)
        stack.enter_context(supervised_collector(url, targets, settings))
        click.echo(f"Collecting from {listed((target.name for target in targets), 10)} every {settings.interval:g} s.")
    elif not settings.collect:
        click.echo(f"Not collecting. The database holds {listed(stored, 10) or 'no cluster yet'}.")
    elif stored:
        click.echo(f"No kubeconfig was found, so nothing is collected. The database holds {listed(stored, 10)}.")
    elif or_demo:
        click.echo("No kubeconfig was found, so this is the sample fleet. For your own clusters, set KUBECONFIG.")
        return sample_store(stack)
    else:
        raise InvalidInputError(_NOTHING_TO_COLLECT)
    stack.enter_context(pruning_in_background(store, settings))
    return store


def _targets(settings: Settings) -> list[Target]:
    if not settings.collect:
        return []
    return find_targets(settings.kubeconfig, settings.contexts, settings.all_contexts, settings.aliases)
