"""Splits an audit log, or a cloud's export of one, into its entries, and goes on after a bad one.

An entry is a JSON object: on a line of its own, in an array, or in the list of an envelope such as an EventList.
"""

import re
from collections.abc import Callable, Iterable, Iterator

import msgspec

from whypod.core.errors import InvalidInputError

LONGEST_ENTRY = 8 * 2**20

# A member of an envelope. Unlike an event's `user`, it is flat, so nothing within an event passes for an envelope.
_MEMBER = (
    rb'(?:"searchedLogStreams"\s*+:\s*+\[[^]]*+\]|"statistics"\s*+:\s*+\{[^{}]*+\}'
    rb'|"\w++"\s*+:\s*+(?:"[^"\\]*+"|[\w.]++|\{\s*+\}|\[[^][{]*+\]))'
)
_ENVELOPE_START = rb"\{\s*+(?:(?!%(list)s)%(member)s\s*+,\s*+)*+%(list)s" % {
    b"member": _MEMBER,
    b"list": rb'"(?:items|events|logEvents|records|entries|results)"\s*+:\s*+\[',
}
_ENVELOPE_END = rb"\](?:\s*+,\s*+%s)*+\s*+\}" % _MEMBER
# A time begins each line that CloudWatch exports to S3. `aws logs tail` prints the stream's name after it.
_EXPORT_TIME = rb"\d{4}-\d\d-\d\dT[\d:.+Z]++ (?:kube-apiserver-audit[\w-]*+ )?(?=\{)"
# What `aws logs filter-log-events --output text` prints before and after a message.
_TEXT_COLUMNS = rb"EVENTS\t[^{\n]*+(?=\{)|\d{13}(?=\r?\n)"
# A row of Logs Insights has an object for each field.
_OTHER_FIELD = rb'\{\s*+"field"\s*+:\s*+"(?!@message")[^"\\]*+"\s*+,\s*+"value"\s*+:\s*+"(?:[^"\\\n]++|\\.)*+"\s*+\}'
_BETWEEN_ENTRIES = re.compile(
    rb"(?:[\s,\[]++|%s|%s|\]|%s|%s|%s)*+" % (_ENVELOPE_START, _ENVELOPE_END, _EXPORT_TIME, _TEXT_COLUMNS, _OTHER_FIELD)
)
_TRAILING = re.compile(r"JSON is malformed: trailing characters \(byte (\d+)\)")

_validate = msgspec.json.Decoder(msgspec.Raw).decode


class EntryScanner:
    """Iterates over the entries of a text. It holds about twice `LONGEST_ENTRY` of it at a time."""

    def __init__(self, chunks: Iterable[bytes], on_bad_line: Callable[[int, str], None]) -> None:
        self._chunks: Iterator[bytes] | None = iter(chunks)
        self._on_bad_line = on_bad_line
        self._buffer, self._position = b"", 0
        self._line, self._counted_to = 1, 0
        self._read_error: InvalidInputError | None = None

    @property
    def line(self) -> int:
        """The number of the line on which the current entry begins."""
        self._line += self._buffer.count(b"\n", self._counted_to, self._position)
        self._counted_to = self._position
        return self._line

    def __iter__(self) -> Iterator[memoryview]:
        """Yield each entry. If the text cannot be read to its end, that is raised after the entries that could."""
        while self._fill():
            between = _BETWEEN_ENTRIES.match(self._buffer, self._position)
            assert between is not None
            self._position = between.end()
            if len(self._buffer) - self._position < (LONGEST_ENTRY if self._chunks else 1):
                continue
            rest = memoryview(self._buffer)[self._position : self._position + LONGEST_ENTRY]
            if length := _length_of_object(rest):
                yield rest[:length]
                self._position += length
            else:
                self._skip_bad_entry()
        if self._read_error:
            raise self._read_error

    def _skip_bad_entry(self) -> None:
        """Move to the next line or, in indented JSON, to the next object of the same depth."""
        buffer, start = self._buffer, self._position
        is_too_long = len(buffer) - start >= LONGEST_ENTRY and buffer.find(b"\n", start, start + LONGEST_ENTRY) < 0
        self._on_bad_line(self.line, f"longer than {LONGEST_ENTRY >> 20} MiB" if is_too_long else "not valid JSON")
        indent = buffer[buffer.rfind(b"\n", 0, start) + 1 : start]
        is_indented = buffer.startswith((b"{\n ", b"{\r\n "), start) and not indent.strip()
        next_start = b"\n" + indent + b"{" if is_indented else b"\n"
        while (found := self._buffer.find(next_start, self._position)) < 0 and self._chunks:
            self._position = len(self._buffer) - len(next_start)
            self._fill()
        self._position = len(self._buffer) if found < 0 else found

    def _fill(self) -> bool:
        """Make sure that the longest entry would lie whole within the buffer, and return whether any text is left."""
        if self._chunks and len(self._buffer) - self._position < LONGEST_ENTRY:
            self._line, self._counted_to = self.line, 0
            parts = [self._buffer[self._position :]]
            size = len(parts[0])
            try:
                while size < 2 * LONGEST_ENTRY:
                    parts.append(next(self._chunks))
                    size += len(parts[-1])
            except StopIteration:
                self._chunks = None
            except InvalidInputError as error:
                self._chunks, self._read_error = None, error
            self._buffer, self._position = b"".join(parts), 0
        return self._position < len(self._buffer)


def _length_of_object(text: memoryview) -> int:
    """The length of the JSON object at the start of the text, with the blanks after it, or 0 if there is none."""
    if text[0] != ord("{"):
        return 0
    # msgspec cannot decode a prefix, but it says where the characters after a value begin.
    try:
        _validate(text)
    except (msgspec.DecodeError, RecursionError) as error:
        found = _TRAILING.fullmatch(str(error))
        return int(found[1]) - 1 if found else 0
    return len(text)
