"""What a caller may see."""

from collections.abc import Iterable
from dataclasses import dataclass

from whypod.errors import InvalidInputError
from whypod.settings import Settings
from whypod.settings.scopes import WHOLE_FLEET


@dataclass(frozen=True, slots=True)
class Scope:
    """Some of the scopes in the settings, which add up."""

    names: frozenset[str]

    @classmethod
    def named(cls, settings: Settings, names: Iterable[str]) -> "Scope":
        chosen, known = frozenset(names), [WHOLE_FLEET, *settings.scopes]
        if unknown := sorted(chosen.difference(known)):
            raise InvalidInputError(f"There is no scope {unknown[0]!r}. The settings have: {', '.join(known)}.")
        return cls(chosen)

    @classmethod
    def of_groups(cls, settings: Settings, groups: Iterable[str]) -> "Scope":
        """Without names if none of the groups has a scope."""
        held = set(groups)
        return cls(frozenset(name for name, scope in settings.scopes.items() if held.intersection(scope.groups)))


EVERYTHING = Scope(frozenset([WHOLE_FLEET]))
