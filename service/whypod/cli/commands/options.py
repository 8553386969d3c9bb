"""The options that several commands take."""

import click

config_option = click.option(
    "--config", metavar="FILE", help="A YAML file of settings. Default: config.yaml in the user's whypod config folder."
)
database_option = click.option(
    "--database-url", metavar="URL", help="A SQLAlchemy URL. Default: a SQLite file in the user's data folder."
)
