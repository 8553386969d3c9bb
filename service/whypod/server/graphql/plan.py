"""Compiles a validated operation into nested functions, which then answer it for any variables.

A page has hundreds of fields with a plain value, and a general executor spends far longer on finding out how to resolve
each than it takes to read the value. A plan finds that out once for each query. It needs synchronous resolvers.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import strawberry
from graphql import (
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLError,
    GraphQLField,
    GraphQLIncludeDirective,
    GraphQLList,
    GraphQLNonNull,
    GraphQLObjectType,
    GraphQLSchema,
    GraphQLSkipDirective,
    GraphQLString,
    InlineFragmentNode,
    Node,
    SelectionSetNode,
    VariableNode,
    get_argument_values,
    get_directive_values,
    is_abstract_type,
    is_leaf_type,
    located_error,
)
from strawberry.types import get_object_definition
from strawberry.types.arguments import convert_arguments

from whypod.core.deadlines import check_deadline
from whypod.fleet.request_context import RequestContext

_DECLARATION = "strawberry-definition"


class Execution:
    """One run of a plan. Resolvers get it as their `info`."""

    def __init__(self, schema: GraphQLSchema, context: RequestContext, root_value: Any, variables: Any) -> None:
        self.schema = schema
        self.context = context
        self.root_value = root_value
        self.variables = variables
        self.path: list[str | int] = []
        self.errors: list[GraphQLError] = []
        self.arguments: dict[int, dict[str, Any]] = {}
        """The arguments of each field node, by its id. They are the same for all items of a list."""

    def fail(self, error: Exception, nodes: list[FieldNode], path: list[str | int]) -> None:
        """Notes a field's error, unless it only passes on the null of a field below."""
        if not isinstance(error, RequiredFieldError):
            self.errors.append(located_error(error, nodes, path))
            self.context.do_not_keep()


class RequiredFieldError(Exception):
    """A field that cannot be null has failed, so the nearest nullable one around it becomes null."""


Step = Callable[[Any, Execution], Any]
"""Takes a Python value, and returns a field's value or the value's JSON."""


class _Field(NamedTuple):
    key: str
    resolve: Step
    complete: Step
    is_leaf: bool
    is_required: bool
    nodes: list[FieldNode]


class Compiler:
    """Compiles the selections of one operation. `variables` are read only for `@skip` and `@include`."""

    def __init__(
        self, schema: strawberry.Schema, fragments: Mapping[str, FragmentDefinitionNode], variables: Any
    ) -> None:
        self._strawberry = schema
        self._schema = schema._schema
        self._fragments = fragments
        self._variables = variables
        self._compiled: dict[tuple[object, ...], Step] = {}

    def selection(self, kind: GraphQLObjectType, selection_sets: Sequence[SelectionSetNode | None]) -> Step:
        """Returns the step that turns an object into the JSON of the selected fields.

        The selections inside a fragment are compiled once, however often it is spread.
        """
        key = kind.name, *map(id, selection_sets)
        if key not in self._compiled:
            self._compiled[key] = self._compile(kind, selection_sets)
        return self._compiled[key]

    def _compile(self, kind: GraphQLObjectType, selection_sets: Sequence[SelectionSetNode | None]) -> Step:
        by_key: dict[str, list[FieldNode]] = {}
        spread: set[str] = set()
        for selection_set in selection_sets:
            for node in self._field_nodes(kind, selection_set, spread):
                by_key.setdefault((node.alias or node.name).value, []).append(node)
        fields = [self._field(kind, key, nodes) for key, nodes in by_key.items()]

        def run(source: Any, execution: Execution) -> dict[str, Any]:
            result, path = {}, execution.path
            for key, resolve, complete, is_leaf, is_required, nodes in fields:
                if not is_leaf:
                    path.append(key)
                try:
                    if (value := resolve(source, execution)) is not None:
                        value = complete(value, execution)
                    elif is_required:
                        raise TypeError(f"Cannot return null for non-nullable field {kind}.{nodes[0].name.value}.")
                except Exception as error:
                    execution.fail(error, nodes, [*path, key] if is_leaf else [*path])
                    if is_required:
                        raise RequiredFieldError from None
                    value = None
                finally:
                    if not is_leaf:
                        path.pop()
                result[key] = value
            return result

        declared = kind.extensions.get(_DECLARATION)
        is_costly = not all(field.is_leaf for field in fields)
        if is_costly and declared and hasattr(declared.origin, "kept_as"):
            return _kept(run, self._variable_names(node for field in fields for node in field.nodes))
        return run

    def _variable_names(self, nodes: Iterable[Node]) -> list[str]:
        """Names the variables that are used in these nodes, or in the fragments that they spread."""
        names, spread, unvisited = set(), set(), list(nodes)
        while unvisited:
            node = unvisited.pop()
            if isinstance(node, VariableNode):
                names.add(node.name.value)
            elif isinstance(node, FragmentSpreadNode) and node.name.value not in spread:
                spread.add(node.name.value)
                unvisited.append(self._fragments[node.name.value])
            for child in map(partial(getattr, node), node.keys):
                unvisited += (
                    each for each in (child if isinstance(child, tuple | list) else [child]) if isinstance(each, Node)
                )
        return sorted(names)

    def _field_nodes(
        self, kind: GraphQLObjectType, selection_set: SelectionSetNode | None, spread: set[str]
    ) -> Iterator[FieldNode]:
        """Yields the fields that apply to a type, with the fragments written out, each of them once."""
        for node in selection_set.selections if selection_set else ():
            assert isinstance(node, FieldNode | FragmentSpreadNode | InlineFragmentNode)
            skip = get_directive_values(GraphQLSkipDirective, node, self._variables)
            include = get_directive_values(GraphQLIncludeDirective, node, self._variables)
            if (skip and skip["if"]) or (include and not include["if"]):
                continue
            if isinstance(node, FieldNode):
                yield node
                continue
            if isinstance(node, FragmentSpreadNode):
                if node.name.value in spread:
                    continue
                spread.add(node.name.value)
            fragment = self._fragments[node.name.value] if isinstance(node, FragmentSpreadNode) else node
            wanted: Any = self._schema.get_type(fragment.type_condition.name.value) if fragment.type_condition else kind
            if wanted is kind or (is_abstract_type(wanted) and self._schema.is_sub_type(wanted, kind)):
                yield from self._field_nodes(kind, fragment.selection_set, spread)

    def _field(self, parent: GraphQLObjectType, key: str, nodes: list[FieldNode]) -> _Field:
        name = nodes[0].name.value
        field = self._schema.get_field(parent, name)
        assert field is not None
        resolve = (lambda *_: parent.name) if name == "__typename" else self._resolver(field, nodes[0])
        is_required = isinstance(field.type, GraphQLNonNull)
        kind = field.type.of_type if isinstance(field.type, GraphQLNonNull) else field.type
        return _Field(key, resolve, self._completer(kind, nodes), is_leaf_type(kind), is_required, nodes)

    def _resolver(self, field: GraphQLField, node: FieldNode) -> Step:
        """Returns the step that gets a field's value, without Strawberry's slow wrappers."""
        if (declared := field.extensions.get(_DECLARATION)) is None:  # It is one of introspection's.
            introspect: Any = field.resolve
            return lambda source, execution: introspect(
                source, execution, **get_argument_values(field, node, execution.variables)
            )
        if (resolver := declared.base_resolver) is None:
            read = attrgetter(declared.python_name)
            return lambda source, _: read(source)
        function, info = resolver.wrapped_func, resolver.info_parameter
        scalars, config = self._strawberry.schema_converter.scalar_registry, self._strawberry.config

        def call(source: Any, _: Execution) -> Any:
            check_deadline()
            return function(source)

        def call_with_arguments(source: Any, execution: Execution) -> Any:
            check_deadline()
            if (arguments := execution.arguments.get(id(node))) is None:
                given = get_argument_values(field, node, execution.variables)
                arguments = execution.arguments[id(node)] = convert_arguments(
                    given, declared.arguments, scalars, config
                )
            return function(source, **arguments, **({info.name: execution} if info else {}))

        return call_with_arguments if field.args or info else call

    def _completer(self, kind: Any, nodes: list[FieldNode]) -> Step:
        """Returns the step that turns a value that is not None into its JSON."""
        if isinstance(kind, GraphQLList):
            return self._list_completer(kind.of_type, nodes)
        if kind is GraphQLString:
            return _text
        if is_leaf_type(kind):
            serialize = kind.coerce_output_value
            return lambda value, _: serialize(value)
        selection_sets = [node.selection_set for node in nodes]
        if isinstance(kind, GraphQLObjectType):
            return self.selection(kind, selection_sets)
        # Each of an interface's types is compiled when it first occurs.
        by_class: dict[type, Step] = {}

        def complete(value: Any, execution: Execution) -> Any:
            if type(value) not in by_class:
                actual: Any = self._schema.get_type(get_object_definition(value, strict=True).name)
                by_class[type(value)] = self.selection(actual, selection_sets)
            return by_class[type(value)](value, execution)

        return complete

    def _list_completer(self, item_type: Any, nodes: list[FieldNode]) -> Step:
        is_required = isinstance(item_type, GraphQLNonNull)
        complete_item = self._completer(item_type.of_type if is_required else item_type, nodes)

        def complete(items: Iterable[Any], execution: Execution) -> list[Any]:
            result, path = [], execution.path
            for index, item in enumerate(items):
                path.append(index)
                try:
                    if item is None and is_required:
                        raise TypeError(f"Cannot return null for an item of the list {nodes[0].name.value}.")
                    result.append(None if item is None else complete_item(item, execution))
                except Exception as error:
                    execution.fail(error, nodes, [*path])
                    if is_required:
                        raise RequiredFieldError from None
                    result.append(None)
                finally:
                    path.pop()
            return result

        return complete


def _text(value: Any, _: Execution) -> Any:
    text = value if type(value) is str else GraphQLString.coerce_output_value(value)
    # msgspec refuses the half of a surrogate pair that a name in an imported file can hold, and `json` escapes it.
    return text if text.isascii() else msgspec.Raw(json.dumps(text))


def _kept(run: Step, variable_names: list[str]) -> Step:
    """Keeps the JSON of an object that has `kept_as`, which gives its cluster and what identifies it there.

    An answer about the whole fleet is dropped whenever any cluster changes, but most of its items can be used again.
    """
    # Not `run` itself, which would keep the plan in memory for as long as any of its answers.
    selection = object()

    def run_or_reuse(source: Any, execution: Execution) -> msgspec.Raw:
        cluster, identity = source.kept_as()
        given = repr([execution.variables.coerced.get(name, ...) for name in variable_names])

        def compute() -> bytes:
            return msgspec.json.encode(run(source, execution))

        key = selection, given, cluster, identity
        return msgspec.Raw(execution.context.kept(key, compute, about=cluster, key_bytes=len(given)))

    return run_or_reuse
