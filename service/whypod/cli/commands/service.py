"""Running the service."""

from typing import Any

import click

from whypod.cli.commands.options import config_option, database_option


@click.command()
@click.option("--host", metavar="ADDRESS", help="The address to listen on. Default: 127.0.0.1.")
@click.option("--port", type=int, help="The port to listen on. Default: 8000.")
@click.option(
    "--kubeconfig", metavar="FILE", help="Default: KUBECONFIG, else ~/.kube/config, else the pod's own account."
)
@click.option(
    "--context", "contexts", metavar="NAME", multiple=True, help="Collect from this context. Can be repeated."
)
@click.option("--all-contexts", is_flag=True, default=None, help="Collect from every context of the kubeconfig.")
@click.option("--interval", type=float, metavar="SECONDS", help="The time between snapshots. Default: 5.")
@click.option("--collect/--no-collect", default=None, help="With --no-collect, only serve what is stored.")
@click.option("--demo", is_flag=True, default=None, help="Serve a sample fleet from a database of its own.")
@click.option("--or-demo", is_flag=True, help="Serve the sample fleet if there is no cluster to collect or show.")
@database_option
@config_option
def serve(config: str | None, or_demo: bool, contexts: tuple[str, ...], **flags: Any) -> None:
    """Collect from clusters and serve /graphql and /healthz.

    It collects from the kubeconfig's current context unless told otherwise, and never writes to a cluster.
    """
    from whypod.cli.serving import run_service
    from whypod.settings import load_settings

    run_service(load_settings(config, flags | {"contexts": list(contexts) or None}), or_demo=or_demo)


COMMANDS = [serve]
