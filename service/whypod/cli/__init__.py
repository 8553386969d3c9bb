"""The command line. It also wires the parts together.

Each command imports what it needs when it runs, so that `--help` is quick.
"""

from pathlib import Path
from typing import Any

import click

from whypod.errors import WhypodError

_config_option = click.option(
    "--config", metavar="FILE", help="A YAML file of settings. Default: config.yaml in the user's whypod config folder."
)
_database_option = click.option(
    "--database-url", metavar="URL", help="A SQLAlchemy URL. Default: a SQLite file in the user's data folder."
)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except WhypodError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="whypod")
def main() -> None:
    """Why is this pod pending, where could it run, and which taint stood where, when."""


@main.command()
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
@_database_option
@_config_option
def serve(config: str | None, or_demo: bool, contexts: tuple[str, ...], **flags: Any) -> None:
    """Collect from clusters and serve /graphql and /healthz.

    It collects from the kubeconfig's current context unless told otherwise, and never writes to a cluster.
    """
    from whypod.cli.serving import run_service
    from whypod.settings import load_settings

    run_service(load_settings(config, flags | {"contexts": list(contexts) or None}), or_demo=or_demo)


@main.command("import")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--cluster", required=True, metavar="NAME", help="The cluster that the files describe.")
@click.option("--at", metavar="TIME", help="When they were true, such as 2026-03-01T09:30:00Z. Default: now.")
@_database_option
@_config_option
def import_(files: tuple[str, ...], cluster: str, at: str | None, config: str | None, **flags: Any) -> None:
    """Store files as one snapshot of a cluster.

    A FILE is what `kubectl get -o json` or `-o yaml` wrote, a manifest, a `kubectl cluster-info dump` folder, any of
    these gzipped, or - for standard input. A kind that the files do not hold stays as it was.
    """
    from whypod.cli.importing import run_import
    from whypod.settings import load_settings

    run_import(load_settings(config, flags), files, cluster, at)


@main.command()
@click.option("--cluster", "clusters", metavar="NAME", multiple=True, help="Only this cluster. Can be repeated.")
@click.option("--old-imports", is_flag=True, help="Also clusters that are spared because an old dump was imported.")
@_database_option
@_config_option
def prune(clusters: tuple[str, ...], old_imports: bool, config: str | None, **flags: Any) -> None:
    """Delete the history that is older than the settings detail_days and rollup_months.

    A running service does this by itself every hour. A cluster's newest state always stays.
    """
    from whypod.cli.pruning import run_prune
    from whypod.settings import load_settings

    run_prune(load_settings(config, flags), clusters, old_imports=old_imports)


@main.command()
@click.option("--since", metavar="TIME", help="A date or a time, such as 2026-03-01. Default: 30 days before the end.")
@click.option("--until", metavar="TIME", help="The first date or time that is left out. Default: now.")
@click.option("--month", metavar="YYYY-MM", help="That month, in place of --since and --until.")
@click.option("--cluster", "names", metavar="NAME", multiple=True, help="Only this cluster. Can be repeated.")
@click.option("--time-zone", metavar="ZONE", help="That of the days, such as Europe/Berlin. Default: UTC.")
@click.option(
    "--format",
    "text_format",
    type=click.Choice(["markdown", "html"]),
    help="Default: html for an --output that ends in .html, else markdown.",
)
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="Default: the standard output.")
@click.option("--demo", is_flag=True, default=None, help="Report on a sample fleet.")
@_database_option
@_config_option
def report(
    names: tuple[str, ...], text_format: str | None, output: Path | None, config: str | None, **flags: Any
) -> None:
    """Write a report on waits, taints, evictions and the use of pools."""
    from whypod.cli.reporting import run_report
    from whypod.fleet.reports import ReportWindow
    from whypod.settings import load_settings

    window = ReportWindow.read(*map(flags.pop, ("since", "until", "month", "time_zone")))
    run_report(load_settings(config, flags), window, names, text_format, output)
