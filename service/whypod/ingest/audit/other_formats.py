"""Splits the exports that are not JSON into entries: the YAML that gcloud prints, and the CSV of AWS and Azure."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import msgspec

from whypod.core.errors import InvalidInputError
from whypod.ingest.audit.entries import LONGEST_ENTRY
from whypod.kube.yaml.documents import read_yaml

# The name of the column with the events. A spreadsheet may have saved the file with another separator, or a title.
_EVENT_COLUMN = re.compile(rb'(?:^|[,;\t]) *"?(?:@?message|log_s)"? *(?=[,;\t\r]|$)', re.IGNORECASE | re.MULTILINE)
_SEPARATOR = re.compile(rb"[,;\t]")
# Azure leaves the line break after an event in its cell, so the rest of the row is on the next line.
_END_OF_CELL = re.compile(rb'"(?:[,;\t]|\r?$)')
_YAML_START = re.compile(rb"(?:#[^\n]*+|\s)*+(?:---\s++)?insertId: ")


class OtherFormatScanner:
    """Iterates over the entries of YAML or CSV as JSON, and goes on after a bad one."""

    def __init__(self, head: bytes, chunks: Iterable[bytes], on_bad_line: Callable[[int, str], None]) -> None:
        self._entries = self._documents(chunks) if _YAML_START.match(head) else self._cells(chunks)
        self._on_bad_line = on_bad_line
        self.line = 1
        """The number of the line on which the current entry begins."""

    @staticmethod
    def reads(head: bytes) -> bool:
        return bool(_YAML_START.match(head) or _EVENT_COLUMN.search(head.partition(b"{")[0]))

    def __iter__(self) -> Iterator[memoryview]:
        return map(memoryview, self._entries)

    def _documents(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for text in self._split(chunks, b"\n---"):
            try:
                yield from [msgspec.json.encode(each.value) for each in read_yaml([text])]
            except InvalidInputError:
                self._on_bad_line(self.line, "not valid YAML")

    def _cells(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """An event is on one line. Each line is read by itself, so that a stray quote does not spoil those after it."""
        csv.field_size_limit(2 * LONGEST_ENTRY)
        column, separator = 0, ","
        for text in self._split(chunks, b"\n"):
            # Exports that were joined each have a header.
            if b"{" not in text and (name := _EVENT_COLUMN.search(text)):
                separator = next(iter(_SEPARATOR.findall(text)), b",").decode()
                column = text.count(separator.encode(), 0, name.end())
            elif text.strip() and not _END_OF_CELL.match(text):
                try:
                    [row] = csv.reader(
                        [text.decode(errors="surrogateescape")], delimiter=separator, skipinitialspace=True
                    )
                    yield row[column].encode(errors="surrogateescape")
                except (csv.Error, IndexError):
                    self._on_bad_line(self.line, "not valid CSV")

    def _split(self, chunks: Iterable[bytes], separator: bytes) -> Iterator[bytes]:
        """Yield the parts between separators, which each hold one line break, and keep `line` at the current part."""
        rest, is_too_long = b"", False
        for chunk in chain(chunks, [separator]):
            *parts, rest = (rest + chunk).split(separator)
            for part in parts:
                if not is_too_long:
                    yield part
                self.line += part.count(b"\n") + 1
                is_too_long = False
            if len(rest) > LONGEST_ENTRY:
                if not is_too_long:
                    self._on_bad_line(self.line, f"longer than {LONGEST_ENTRY >> 20} MiB")
                self.line += rest.count(b"\n", 0, -len(separator))
                rest, is_too_long = rest[-len(separator) :], True
