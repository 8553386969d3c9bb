"""The schema, and how a request runs."""

import secrets
from typing import Any

import strawberry
import structlog
from graphql import GraphQLError
from strawberry.schema.config import StrawberryConfig
from strawberry.types import ExecutionContext, ExecutionResult

from whypod.errors import WhypodError
from whypod.graphql.declare import DATE_TIME, DateTime
from whypod.graphql.limits import QueryLimits, check_deadline_in_resolvers
from whypod.graphql.query import Query
from whypod.graphql.subscription import Subscription
from whypod.graphql.types.blockers import BLOCKER_TYPES
from whypod.http.callers import inquire

_log = structlog.get_logger()


class Schema(strawberry.Schema):
    async def execute(self, *args: Any, **kwargs: Any) -> ExecutionResult:
        """Resolvers are synchronous, which is four times as fast, so the whole request moves off the event loop.

        It takes the request as its context. Resolvers get the caller's inquiry as theirs.
        """
        request = kwargs.pop("context_value")
        return await inquire(request, lambda inquiry: self.execute_sync(*args, context_value=inquiry, **kwargs))

    def process_errors(self, errors: list[GraphQLError], execution_context: ExecutionContext | None = None) -> None:
        """Give each error a code. The text of an unexpected one goes to the log and not to the caller."""
        for error in errors:
            cause: BaseException = error
            while isinstance(cause, GraphQLError) and cause.original_error:
                cause = cause.original_error
            if isinstance(cause, WhypodError):
                code = cause.code
            elif isinstance(cause, GraphQLError) and error.path is None:
                code = "INVALID_QUERY"
            else:
                code, reference = "INTERNAL", secrets.token_hex(4)
                _log.error("unexpected error", reference=reference, path=error.path, exc_info=cause)
                error.message = f"whypod failed unexpectedly. Its log has the details under {reference}."
            error.extensions = {**(error.extensions or {}), "code": code}


schema = Schema(
    Query,
    subscription=Subscription,
    types=BLOCKER_TYPES,
    extensions=[QueryLimits],
    config=StrawberryConfig(scalar_map={DateTime: DATE_TIME}),
)
check_deadline_in_resolvers(schema._schema)
