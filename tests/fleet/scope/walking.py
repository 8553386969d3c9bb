"""Queries that ask for every field of the schema."""

from pathlib import Path

from graphql import build_schema, get_named_type, is_abstract_type, is_leaf_type, is_required_argument

SCHEMA = build_schema((Path(__file__).parents[3] / "schema.graphql").read_text())


# Every circle in the schema goes through one of these. Below one of them, the next shows only its plain values.
_HUBS = ("Pod", "Workload")


class Walk:
    """`arguments` holds alternatives by "Type.field". Each is asked for."""

    def __init__(self, arguments):
        self._arguments = arguments
        self.fields = set()

    def selections(self, root):
        return [(name, each) for name in root.fields for each in self._alternatives(root, name)]

    def document(self, root, selections):
        self._fragments = {}
        parts = [
            f"{name}_{number}: {name}{arguments} {self._selection(get_named_type(root.fields[name].type), False)}"
            for number, (name, arguments) in enumerate(selections)
        ]
        return "\n".join([f"{root.name.lower()} {{ {' '.join(parts)} }}", *self._fragments.values()])

    def _alternatives(self, owner, name):
        self.fields.add(f"{owner.name}.{name}")
        given = self._arguments.get(f"{owner.name}.{name}")
        assert given or not any(map(is_required_argument, owner.fields[name].args.values())), (
            f"{owner.name}.{name} needs arguments that would find another team's objects."
        )
        return [f"({each})" if each else "" for each in given or [""]]

    def _selection(self, kind, below_hub):
        if is_leaf_type(kind):
            return ""
        if kind is SCHEMA.query_type:  # Its fields are asked for at the root.
            return "{ __typename }"
        name = f"{kind.name}_{below_hub}"
        if name not in self._fragments:
            self._fragments[name] = f"fragment {name} on {kind.name} {{ {' '.join(self._parts(kind, below_hub))} }}"
        return f"{{ ...{name} }}"

    def _parts(self, kind, below_hub):
        if is_abstract_type(kind):
            yield from (f"... on {each} {self._selection(each, below_hub)}" for each in SCHEMA.get_possible_types(kind))
            return
        is_hub = kind.name in _HUBS
        for name, field in kind.fields.items():
            child = get_named_type(field.type)
            if is_leaf_type(child) or not (is_hub and below_hub):
                # A field of its own type, such as that for the window before, has the fields that are asked for here.
                inner = "{ __typename }" if child is kind else self._selection(child, below_hub or is_hub)
                for number, arguments in enumerate(self._alternatives(kind, name)):
                    yield f"{kind.name}_{name}_{number}: {name}{arguments} {inner}"
