"""Answers from a database that this process has opened."""

import json
from collections.abc import Mapping
from typing import Any, cast

from whypod.cli.client.source import Json, R
from whypod.fleet.fleet import Fleet
from whypod.fleet.questions.answers import answer
from whypod.fleet.questions.risks import answer_risks
from whypod.fleet.scope.scope import EVERYTHING
from whypod.questions.base import Query
from whypod.questions.risks import RisksQuery


class LocalSource:
    """A source that sees all of a database, as whoever can open it does."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet

    def ask(self, query: Query, result: type[R]) -> R:
        request = self._fleet.request_context(EVERYTHING)
        if isinstance(query, RisksQuery):  # There may be no collector that assesses these clusters.
            return cast(R, answer_risks(request, query, assess_now=True))
        return answer(request, query, result)

    def execute(self, document: str, variables: Mapping[str, Any], operation: str | None = None) -> Json:
        # Building the schema takes longer than most questions do.
        from whypod.server.graphql.execution import GraphQLRequest, execute

        request = GraphQLRequest(document, dict(variables), operation)
        decoded: Json = json.loads(execute(self._fleet.request_context(EVERYTHING), request).encoded())
        return decoded
