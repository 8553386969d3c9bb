"""The list of fields, parsed."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from whypod.kube.manifests.fields import FIELDS

_FIELD = re.compile(r"(?P<name>\w+)(?::(?P<type>[^=!]+))?(?:=(?P<values>[^!]+))?(?P<required>!)?")


class Field(NamedTuple):
    type: str
    values: tuple[str, ...] = ()
    is_required: bool = False


class Shape(NamedTuple):
    fields: dict[str, Field]
    is_open: bool
    """It has more fields than are listed."""


def _parse(words: list[str]) -> Shape:
    fields = {
        match["name"]: Field(
            match["type"] or "str",
            tuple(match["values"].split("|")) if match["values"] else (),
            bool(match["required"]),
        )
        for match in map(_FIELD.fullmatch, words)
        if match
    }
    return Shape(fields, "..." in words)


SHAPES = {name: _parse(words) for name, *words in map(str.split, re.split(r"\n(?=\w)", FIELDS.strip()))}

Place = tuple[str, ...]
"""The way to a field, with `[]` after the name of each list on it."""


@cache
def places(kind: str) -> dict[str, list[Place]]:
    """For the name of each field, the places in an object of this kind that can hold it."""
    found: dict[str, list[Place]] = {}
    for name, place in _descend(kind, ()):
        found.setdefault(name, []).append(place)
    return found


def _descend(shape: str, place: Place) -> Iterator[tuple[str, Place]]:
    for name, field in SHAPES[shape].fields.items():
        yield name, place
        if (inner := field.type.strip("[]")) in SHAPES:
            yield from _descend(inner, (*place, name if inner == field.type else f"{name}[]"))
