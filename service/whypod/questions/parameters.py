"""Fills a query struct from texts, such as the parameters of a URL, and words what is wrong with them."""

import difflib
import re
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import TypeVar

import msgspec
from msgspec import inspect

from whypod.core.errors import InvalidInputError, NotFoundError

P = TypeVar("P", bound=msgspec.Struct)


def read_parameters(
    declared: type[P], query: Mapping[str, list[str]], path: Mapping[str, str], also: Sequence[str]
) -> P:
    """Fills a parameter struct, and refuses unknown parameters. `also` names those that are read elsewhere."""
    # A query's text comes as the body.
    fields = [each for each in msgspec.structs.fields(declared) if each.name != "text"]
    known = [*(each.name for each in fields if each.name not in path), *also]
    for name in query:
        if name not in known:
            nearest = difflib.get_close_matches(name[:50], known, n=1)
            hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose among: {', '.join(known) or 'none'}."
            raise InvalidInputError(f"There is no parameter {name[:50]!r}. {hint}")
    values = {}
    for each in fields:
        if each.name in path:
            values[each.name] = _value(each, [path[each.name]], NotFoundError)
        elif each.name in query:
            values[each.name] = _value(each, query[each.name], InvalidInputError)
        elif each.required:
            raise InvalidInputError(f"The parameter {each.name!r} is missing.")
    return declared(**values)


def _value(field: msgspec.structs.FieldInfo, texts: list[str], error: type[Exception]) -> object:
    kind = _unwrapped(inspect.type_info(field.type))
    is_list = isinstance(kind, inspect.ListType)
    if isinstance(kind, inspect.ListType):
        texts, kind = [word for text in texts for word in text.split(",")], _unwrapped(kind.item_type)
    elif len(texts) > 1:
        raise error(f"The parameter {field.name!r} is given more than once.")
    if any("\0" in text for text in texts):
        raise error(f"The parameter {field.name!r} holds a NUL character.")
    if isinstance(kind, inspect.EnumType):
        texts = [_enum_value(kind.cls, text, field.name, error) for text in texts]
    if isinstance(kind, inspect.BoolType) and texts[0].lower() not in ("true", "false"):
        raise error(f"{field.name}={texts[0][:50]!r} cannot be used: expected true or false.")
    try:
        return msgspec.convert(texts if is_list else texts[0], field.type, strict=False)
    except msgspec.ValidationError as problem:
        expected = str(problem).partition(", got")[0].replace("`", "").lower()
        raise error(f"{field.name}={texts[0][:50]!r} cannot be used: {expected}.") from None


def _unwrapped(kind: inspect.Type) -> inspect.Type:
    """Returns a type without its `Annotated` and its `| None`."""
    if isinstance(kind, inspect.Metadata):
        return _unwrapped(kind.type)
    return _unwrapped(kind.types[0]) if isinstance(kind, inspect.UnionType) else kind


def _enum_value(choices: type[Enum], text: str, name: str, error: type[Exception]) -> str:
    """Finds an enum's value in any case, so that both kubectl's NoExecute and GraphQL's NO_EXECUTE will do."""
    by_spelling = {re.sub("[_ ]", "", each.value).lower(): str(each.value) for each in choices}
    if found := by_spelling.get(re.sub("[_ ]", "", text).lower()):
        return found
    raise error(f"There is no {name} {text[:50]!r}. Choose among: {', '.join(by_spelling.values())}.")
