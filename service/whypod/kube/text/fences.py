"""Manifests that were copied together with the Markdown around them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# Only at the margin, where no YAML has one: an indented fence may be part of a ConfigMap's value.
_FENCE = re.compile(rb"^(`{3,}+|~{3,}+)(?![^\n]*`)[ \t]*(\S*)", re.M)
_LANGUAGES = frozenset({b"yaml", b"yml", b"json"})
_KIND = re.compile(rb'\b(?:kind|apiVersion)"?\s*:')


class Block(NamedTuple):
    text: bytes
    first_line: int


def has_fence(text: bytes) -> bool:
    return _FENCE.search(text) is not None


def fenced_blocks(text: bytes) -> Iterator[Block]:
    """The code blocks that can hold objects. An unmarked one is as likely to be a command or its output."""
    for language, block in _all_blocks(text):
        if language in _LANGUAGES or (not language and _KIND.search(block.text)):
            yield block


def _all_blocks(text: bytes) -> Iterator[tuple[bytes, Block]]:
    """With their languages. A block that is never closed runs to the end."""
    lines = enumerate(text.splitlines(keepends=True), start=1)
    for number, line in lines:
        if opening := _FENCE.match(line):
            body = []
            for _, inner in lines:
                if (fence := _FENCE.match(inner)) and fence[1].startswith(opening[1]) and not fence[2]:
                    break
                body.append(inner)
            yield opening[2].lower(), Block(b"".join(body), number + 1)
