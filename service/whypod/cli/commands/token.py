"""`whypod token`: creates, lists and revokes API tokens."""

import json
import re
from typing import TYPE_CHECKING, Any

import click

from whypod.advice.text.phrases import listed
from whypod.cli.commands.options import database_options, settings_from
from whypod.cli.screen import short_time
from whypod.core import clock
from whypod.core.errors import InvalidInputError, NotFoundError
from whypod.core.time import DAY, Millis, format_time

if TYPE_CHECKING:
    from whypod.history.tokens import TokenRecord


@click.group()
def token() -> None:
    """Create, list and revoke API tokens.

    These commands work on the database, so run them with the server's settings.
    """


@token.command()
@click.argument("name")
@click.option(
    "--scope",
    "scopes",
    metavar="NAME",
    multiple=True,
    help="A scope from the settings, or `all` for the whole fleet. Can be repeated.",
)
@click.option("--audit", metavar="CLUSTER", help="In place of a scope: it can only post this cluster's audit events.")
@click.option("--expires-in", metavar="TIME", default="90d", help="Such as 12h or 365d, or `never`. Default: 90d.")
@database_options
def create(name: str, scopes: tuple[str, ...], audit: str | None, expires_in: str, **flags: Any) -> None:
    """Print a new token. It cannot be shown again."""
    from whypod.cli.stores import open_store
    from whypod.fleet.scope.scope import Scope
    from whypod.history.tokens import AUDIT_SCOPE
    from whypod.server.auth.tokens import create_token

    if bool(scopes) == bool(audit):
        raise click.UsageError("Give either --scope or --audit.")
    settings = settings_from(flags)
    scope = Scope(frozenset([AUDIT_SCOPE + audit])) if audit else Scope.named(settings, scopes)
    lifetime, now = _parse_lifetime(expires_in), clock.now()
    with open_store(settings) as store:
        click.echo(create_token(store.tokens, name, scope, now, lifetime))
    expiry = f"expires at {short_time(now + lifetime)}" if lifetime else "never expires"
    click.echo(f"The token {name} {expiry}. Keep it now: it cannot be shown again.", err=True)
    if not (settings.access.tokens or audit):
        click.echo("A server asks for tokens only with --require-tokens, or the setting access.tokens.", err=True)


@token.command("list")
@click.option("--output", "-o", type=click.Choice(["json"], case_sensitive=False), help="In place of a table.")
@database_options
def list_(output: str | None, **flags: Any) -> None:
    """List the tokens' names, scopes and times."""
    from whypod.cli.stores import open_store

    with open_store(settings_from(flags)) as store:
        records = store.tokens.all()
    if output == "json":
        click.echo(json.dumps([_json_object(record) for record in records], indent=2))
    elif not records:
        click.echo("There is no token. `whypod token create` makes one.", err=True)
    else:
        rows = [("NAME", "SCOPES", "CREATED", "EXPIRES"), *map(_table_row, records)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            click.echo("   ".join(map(str.ljust, row, widths)).rstrip())


@token.command()
@click.argument("name")
@database_options
def revoke(name: str, **flags: Any) -> None:
    """Delete a token. Running servers refuse it within seconds."""
    from whypod.cli.stores import open_store

    with open_store(settings_from(flags)) as store:
        if not store.tokens.remove(name):
            # The error does not repeat the name, which may be the token itself.
            names = listed([record.name for record in store.tokens.all()], 10) or "none"
            raise NotFoundError(f"No token has that name. The database holds {names}.")
    click.echo(f"Revoked {name}.")


def _parse_lifetime(text: str) -> Millis | None:
    """Read `--expires-in`. Unlike other durations, it may be in years, and may not be zero or a fraction."""
    from whypod.kube.moments import parse_duration

    if text == "never":
        return None
    if not re.fullmatch(r"([1-9][0-9]{0,3}[smhdw]){1,4}|[1-9][0-9]?y", text):
        raise InvalidInputError(f"--expires-in takes a time such as 30m, 12h, 90d or 1y, or `never`, not {text!r}.")
    return int(text[:-1]) * 365 * DAY if text.endswith("y") else parse_duration(text)


def _table_row(record: "TokenRecord") -> tuple[str, str, str, str]:
    expiry = "never" if record.expires_at is None else short_time(record.expires_at)
    remark = " (expired)" if record.has_expired(clock.now()) else ""
    return record.name, ",".join(record.scopes), short_time(record.created_at), expiry + remark


def _json_object(record: "TokenRecord") -> dict[str, object]:
    return {
        "name": record.name,
        "scopes": record.scopes,
        "createdAt": format_time(record.created_at),
        "expiresAt": record.expires_at and format_time(record.expires_at),
    }
