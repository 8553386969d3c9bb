"""Reads the writes to nodes out of audit logs, and counts what else it finds there."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain

from whypod.core.errors import InvalidInputError
from whypod.ingest.audit.entries import EntryScanner
from whypod.ingest.audit.events import NotAnEventError, PassedOver, read_entry
from whypod.ingest.audit.other_formats import OtherFormatScanner
from whypod.kube.audit import NodeWrite

_MOST_EXAMPLES = 5


class AuditReader:
    """Reads any number of logs. Its counts cover those that have been iterated over."""

    def __init__(self) -> None:
        self.write_count = 0
        self.passed_over: Counter[PassedOver] = Counter()
        self.bad_count = 0
        self.first_bad_lines: list[str] = []
        """Where the first few bad entries are, and what is wrong with them."""
        self.read_errors: list[str] = []
        """Why logs could not be read to their ends."""

    @property
    def event_count(self) -> int:
        return self.write_count + self.passed_over.total()

    def writes(self, name: str, chunks: Iterable[bytes]) -> Iterator[NodeWrite]:
        try:
            scanner = _scanner(chunks, partial(self._note_bad_line, name))
            for entry in scanner:
                try:
                    found = read_entry(entry)
                except NotAnEventError as error:
                    self._note_bad_line(name, scanner.line, str(error))
                    continue
                if isinstance(found, PassedOver):
                    self.passed_over[found] += 1
                else:
                    self.write_count += 1
                    yield found
        except InvalidInputError as error:
            self.read_errors.append(f"{name}: {error}")

    def _note_bad_line(self, name: str, line: int, problem: str) -> None:
        self.bad_count += 1
        if len(self.first_bad_lines) < _MOST_EXAMPLES:
            self.first_bad_lines.append(f"{name}, line {line}: {problem}")


def _scanner(chunks: Iterable[bytes], on_bad_line: Callable[[int, str], None]) -> EntryScanner | OtherFormatScanner:
    # Reading further ahead would lose what comes before a damaged part of a short file.
    rest = iter(chunks)
    head = next(filter(None, rest), b"")
    whole = chain([head], rest)
    if OtherFormatScanner.reads(head):
        return OtherFormatScanner(head, whole, on_bad_line)
    return EntryScanner(whole, on_bad_line)
