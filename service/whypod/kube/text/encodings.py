"""From the encodings that editors and shells write to UTF-8."""

import codecs
import json
from collections.abc import Iterable, Iterator
from itertools import chain

from whypod.errors import InvalidInputError
from whypod.kube.text.chunks import peek


def to_utf8(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Without a byte order mark. UTF-8 passes unchecked: its faults are the parser's to place."""
    head, chunks = peek(chunks, 4)
    # It goes by the mark, or else by the zero bytes of an ASCII character, which suits YAML too.
    encoding = json.detect_encoding(head)
    if encoding.startswith("utf-8"):
        return chain([next(chunks).removeprefix(codecs.BOM_UTF8)], chunks)
    return _transcoded(chunks, encoding)


def _transcoded(chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        for chunk in chunks:
            yield decoder.decode(chunk).encode()
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        raise InvalidInputError(
            f"it starts like {encoding[:6].upper()} text, but is cut off, mixes encodings or is no text at all"
        ) from None
