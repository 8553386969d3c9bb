"""The schema, executed in this process."""

from collections.abc import Mapping
from typing import Any

from whypod.fleet import EVERYTHING, Fleet
from whypod.graphql.schema import schema
from whypod.terminal.source import Json


class LocalSource:
    """Whoever can open the database sees all of it."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet

    def execute(self, document: str, variables: Mapping[str, Any], operation: str | None = None) -> Json:
        result = schema.execute_sync(
            document, dict(variables), context_value=self._fleet.inquiry(EVERYTHING), operation_name=operation
        )
        errors = {"errors": [error.formatted for error in result.errors]} if result.errors else {}
        return {"data": result.data, **errors}
