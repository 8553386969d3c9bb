"""Checking an installation, and looking after its database."""

from pathlib import Path
from typing import Any

import click

from whypod.cli.commands.options import cluster_options, config_option, database_option

_file_argument = click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
_yes_option = click.option("--yes", is_flag=True, help="Do not ask for confirmation.")


@click.command()
@cluster_options
@click.option("--collect/--no-collect", default=None, help="With --no-collect, check no cluster.")
@database_option
@config_option
def doctor(config: str | None, contexts: tuple[str, ...], **flags: Any) -> None:
    """Check the settings, the database, and each cluster's reachability and rights.

    It changes nothing. The report goes to standard error, and the RBAC rules that are missing go to standard output,
    ready for `kubectl apply -f -`. The exit status is 1 if anything is wrong.
    """
    from whypod.cli.doctor import run_doctor

    if not run_doctor(config, flags | {"contexts": list(contexts) or None}):
        raise SystemExit(1)


@click.command("remove-cluster")
@click.argument("name")
@_yes_option
@database_option
@config_option
def remove_cluster(name: str, yes: bool, config: str | None, **flags: Any) -> None:
    """Delete a cluster that is retired, with all its history. Until then, it counts as stale."""
    from whypod.cli.upkeep import run_removal
    from whypod.settings import load_settings

    run_removal(load_settings(config, flags), name, confirmed=yes)


@click.group()
def database() -> None:
    """Back up or restore a SQLite database, or copy it into PostgreSQL."""


@database.command()
@_file_argument
@database_option
@config_option
def backup(file: Path, config: str | None, **flags: Any) -> None:
    """Write the SQLite database to a new FILE, as it is at one moment. whypod may keep running."""
    from whypod.cli.upkeep import run_backup
    from whypod.settings import load_settings

    run_backup(load_settings(config, flags), file)


@database.command()
@_file_argument
@_yes_option
@database_option
@config_option
def restore(file: Path, yes: bool, config: str | None, **flags: Any) -> None:
    """Replace the SQLite database with the backup in FILE. whypod may keep running."""
    from whypod.cli.upkeep import run_restore
    from whypod.settings import load_settings

    run_restore(load_settings(config, flags), file, confirmed=yes)


@database.command()
@_file_argument
@database_option
@config_option
def copy(file: Path, config: str | None, **flags: Any) -> None:
    """Copy the SQLite database in FILE into the empty PostgreSQL database that --database-url names."""
    from whypod.cli.upkeep import run_copy
    from whypod.settings import load_settings

    run_copy(load_settings(config, flags), file)


COMMANDS = [doctor, remove_cluster, database]
