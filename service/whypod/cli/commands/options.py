"""The options that several commands take."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

config_option = click.option(
    "--config", metavar="FILE", help="A YAML file of settings. Default: config.yaml in the user's whypod config folder."
)
database_option = click.option(
    "--database-url", metavar="URL", help="A SQLAlchemy URL. Default: a SQLite file in the user's data folder."
)

_CLUSTER_OPTIONS = [
    click.option(
        "--kubeconfig", metavar="FILE", help="Default: KUBECONFIG, else ~/.kube/config, else the pod's own account."
    ),
    click.option(
        "--context", "contexts", metavar="NAME", multiple=True, help="Collect from this context. Can be repeated."
    ),
    click.option("--all-contexts", is_flag=True, default=None, help="Collect from every context of the kubeconfig."),
    click.option("--cluster-name", metavar="NAME", help="With one cluster, its name. Default: its context's."),
]


def cluster_options(command: F) -> F:
    """Which clusters to collect from."""
    for option in reversed(_CLUSTER_OPTIONS):
        command = option(command)
    return command
