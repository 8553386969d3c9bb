"""Adding to the history, trimming it and summing it up."""

from pathlib import Path
from typing import Any

import click

from whypod.cli.commands.options import config_option, database_option


@click.command("import")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--cluster", required=True, metavar="NAME", help="The cluster that the files describe.")
@click.option("--at", metavar="TIME", help="When they were true, such as 2026-03-01T09:30:00Z. Default: now.")
@database_option
@config_option
def import_(files: tuple[str, ...], cluster: str, at: str | None, config: str | None, **flags: Any) -> None:
    """Store files as one snapshot of a cluster.

    A FILE is what `kubectl get -o json` or `-o yaml` wrote, a manifest, a `kubectl cluster-info dump` folder, any of
    these gzipped, or - for standard input. A kind that the files do not hold stays as it was.
    """
    from whypod.cli.importing import run_import
    from whypod.settings import load_settings

    run_import(load_settings(config, flags), files, cluster, at)


@click.command()
@click.option("--cluster", "clusters", metavar="NAME", multiple=True, help="Only this cluster. Can be repeated.")
@click.option("--old-imports", is_flag=True, help="Also clusters that are spared because an old dump was imported.")
@database_option
@config_option
def prune(clusters: tuple[str, ...], old_imports: bool, config: str | None, **flags: Any) -> None:
    """Delete the history that is older than the settings detail_days and rollup_months.

    A running service does this by itself every hour. A cluster's newest state always stays.
    """
    from whypod.cli.pruning import run_prune
    from whypod.settings import load_settings

    run_prune(load_settings(config, flags), clusters, old_imports=old_imports)


@click.command()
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
@database_option
@config_option
def report(
    names: tuple[str, ...], text_format: str | None, output: Path | None, config: str | None, **flags: Any
) -> None:
    """Write a report on waits, taints, evictions and the use of pools."""
    from whypod.cli.reporting import run_report
    from whypod.fleet.reports import ReportWindow
    from whypod.settings import load_settings

    window = ReportWindow.read(*map(flags.pop, ("since", "until", "month", "time_zone")))
    run_report(load_settings(config, flags), window, names, text_format, output)


COMMANDS = [import_, prune, report]
