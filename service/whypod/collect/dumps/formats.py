"""Telling a text's format from its start, and splitting it into entries accordingly."""

import re
from collections.abc import Iterable, Iterator

import msgspec

from whypod.collect.dumps.entries import Entry
from whypod.collect.dumps.json_entries import json_entries
from whypod.collect.dumps.logs import without_logs
from whypod.errors import InvalidInputError
from whypod.kube.text import fenced_blocks, has_fence, peek, read_yaml

HEAD_SIZE = 1 << 16

_JSON = re.compile(rb'\s*(?:\[\s*)?(?:\{\s*["}]|\])')
_OBJECTS = re.compile(rb'(?:[ \t]*(?:#[^\n]*|---|\r)?\n)*(?:apiVersion:|kind:|\s*\{\s*"(?:apiVersion|kind)")')
_AS_DATA = "Run kubectl get with -o json or -o yaml"
_OTHER_FORMATS = [
    (re.compile(pattern, re.S), cause)
    for pattern, cause in (
        (rb"\s*(?:NAMESPACE +)?NAME {2,}[A-Z]", f"it is a table for people to read. {_AS_DATA}"),
        (rb"\s*Name: {2,}\S", f"it is the output of kubectl describe. {_AS_DATA}"),
        (rb"\s*(?:Error from server|error: |Unable to connect|The connection to)", "it is an error from kubectl"),
        (rb"\s*/[/*]", "it starts with a comment of a kind that neither JSON nor YAML has"),
        (rb"PK\x03\x04|.{257}ustar[\x00 ][\x00 0]", "it is an archive. Unpack it and import the folder"),
        (rb"BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd", "it is compressed, and not with gzip. Decompress it first"),
    )
]


def starts_like_objects(head: bytes) -> bool:
    return _OBJECTS.match(head) is not None


def read_entries(chunks: Iterable[bytes]) -> Iterator[Entry]:
    """Takes UTF-8."""
    head, chunks = peek(without_logs(chunks), HEAD_SIZE)
    if not has_fence(head):
        yield from _entries(head, chunks, 1)
        return
    for block in fenced_blocks(b"".join(chunks)):
        yield from _entries(block.text, [block.text], block.first_line)


def _entries(head: bytes, chunks: Iterable[bytes], first_line: int) -> Iterator[Entry]:
    for pattern, cause in _OTHER_FORMATS:
        if pattern.match(head):
            raise InvalidInputError(f"line {first_line}: {cause}")
    if _JSON.match(head):
        yield from json_entries(chunks, first_line)
        return
    for value, line, list_fields in read_yaml(chunks, first_line):
        list_json = None if list_fields is None else msgspec.json.encode(list_fields)
        yield Entry(msgspec.json.encode(value), line, list_json, value)
