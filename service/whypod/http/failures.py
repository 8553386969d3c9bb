"""What a caller is told when its request fails."""

import secrets
from dataclasses import dataclass

import structlog
from starlette.responses import JSONResponse

from whypod.errors import WhypodError

_STATUSES = {"UNAUTHENTICATED": 401, "FORBIDDEN": 403, "NOT_FOUND": 404, "CONFLICT": 409, "UNAVAILABLE": 503}
_log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Failure:
    code: str
    message: str
    status: int

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        """The text of an unexpected error goes to the log, and not to the caller."""
        if isinstance(error, WhypodError):
            return cls(error.code, str(error), _STATUSES.get(error.code, 400))
        reference = secrets.token_hex(4)
        _log.error("unexpected error", reference=reference, exc_info=error)
        return cls("INTERNAL", f"whypod failed unexpectedly. Its log has the details under {reference}.", 500)

    def as_json(self) -> JSONResponse:
        return JSONResponse({"error": {"code": self.code, "message": self.message}}, self.status)
