"""One log on standard error, for whypod and its libraries alike."""

import logging
import sys

import click
import structlog

from whypod.settings import Settings


def configure_logging(settings: Settings) -> None:
    common: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="%Y-%m-%dT%H:%M:%SZ" if settings.log_format == "text" else "iso"),
    ]
    structlog.configure(
        processors=[*common, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    rendering = [structlog.stdlib.ProcessorFormatter.remove_processors_meta, *_renderers(settings)]
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processors=rendering, foreign_pre_chain=common))
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    # Below warnings, libraries log addresses and headers, and those can hold credentials.
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler], force=True)
    logging.getLogger("whypod").setLevel(level)
    logging.captureWarnings(True)


def announce(settings: Settings, text: str) -> None:
    """For the person who starts a command. Where a program reads the log, it is one more entry."""
    if settings.log_format == "json":
        structlog.get_logger().info(text)
    else:
        click.echo(text)


def _renderers(settings: Settings) -> list[structlog.typing.Processor]:
    """With plain tracebacks, because the richer ones show local variables, and those can hold credentials."""
    if settings.log_format == "json":
        return [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    plain = structlog.dev.plain_traceback
    return [structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty(), pad_event_to=0, exception_formatter=plain)]
