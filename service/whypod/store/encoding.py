"""The stored form of a value: a format byte, then JSON in ASCII with sorted keys, no spaces and no defaults."""

import base64
import hashlib
import json
from functools import cache
from typing import Any

import msgspec

from whypod.errors import ConflictError
from whypod.kube.base import to_plain

_FORMAT = b"\x01"

# Not msgspec, which refuses lone surrogates. A YAML file can hold them.
_encoder = json.JSONEncoder(
    sort_keys=True, separators=(",", ":"), default=lambda data: base64.b64encode(data).decode("ascii")
)


def encode(value: object) -> bytes:
    return _FORMAT + _encoder.encode(to_plain(value)).encode("ascii")


def decode(body: bytes, value_type: Any = Any) -> Any:
    """Without a type, plain dicts and lists."""
    if body[:1] != _FORMAT:
        raise ConflictError(f"The database holds format {body[0]}, which a newer whypod wrote. Upgrade whypod.")
    try:
        return _decoder(value_type).decode(body[1:])
    except msgspec.DecodeError:
        return msgspec.convert(json.loads(body[1:].decode("ascii")), value_type)


@cache
def _decoder(value_type: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(value_type)


def digest(body: bytes) -> bytes:
    return hashlib.blake2b(body, digest_size=16).digest()
