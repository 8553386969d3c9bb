"""Manifests that were copied together with the Markdown around them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# Only at the margin, where no YAML has one: an indented fence may be part of a ConfigMap's value.
_FENCE = re.compile(rb"^(`{3,}+|~{3,}+)(?![^\n]*`)[ \t]*(\S*)", re.M)
_LANGUAGES = frozenset({b"", b"yaml", b"yml", b"json"})


class Block(NamedTuple):
    text: bytes
    first_line: int


def has_fence(text: bytes) -> bool:
    return _FENCE.search(text) is not None


def fenced_blocks(text: bytes) -> Iterator[Block]:
    """The code blocks that can hold objects. One that is never closed runs to the end."""
    opening: re.Match[bytes] | None = None
    body: list[bytes] = []
    first_line = 1
    for number, line in enumerate(text.splitlines(keepends=True), start=1):
        fence = _FENCE.match(line)
        if opening is None:
            opening, body, first_line = fence, [], number + 1
        elif fence and fence[1].startswith(opening[1]) and not fence[2]:
            if opening[2].lower() in _LANGUAGES:
                yield Block(b"".join(body), first_line)
            opening = None
        else:
            body.append(line)
    if opening and opening[2].lower() in _LANGUAGES:
        yield Block(b"".join(body), first_line)
