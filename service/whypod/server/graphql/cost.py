"""Estimates a valid query's cost, in plain fields, before it runs. docs/operating/limits.md lists the weights."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from graphql import (
    DocumentNode,
    FieldNode,
    FragmentSpreadNode,
    GraphQLField,
    GraphQLSchema,
    InlineFragmentNode,
    OperationDefinitionNode,
    SelectionSetNode,
    VariableNode,
    get_named_type,
    get_nullable_type,
    is_list_type,
    value_from_ast_untyped,
)

from whypod.history.pages import LARGEST_PAGE
from whypod.server.graphql.arguments import PAGE_SIZE
from whypod.server.graphql.query_size import fragments_of

_PAGE_WEIGHT = 50
_PAST_STATE_WEIGHT = 10_000
_WEIGHTS_BY_TYPE = {"Explanation": 200, "Coverage": 200, "Headroom": 1000, "Impact": 50_000, "ManifestCheck": 50_000}
_WEIGHTS_BY_FIELD = {
    "Explanation.fixes": 1000,
    "Explanation.origin": 1000,
    "Explanation.whyNot": _PAST_STATE_WEIGHT,
    "Coverage.choices": 1000,
    "Pool.idle": 1000,
    "Pool.usage": 1000,
    "WorkloadRisk.resolved": 200,
    "WorkloadRisk.cause": 200,
    "WorkloadRisk.fix": 500,
    "WorkloadRisk.commands": 500,
    "Cluster.diff": 2 * _PAST_STATE_WEIGHT,
    "StagePeriod.explanation": _PAST_STATE_WEIGHT,
    "Wait.explanation": _PAST_STATE_WEIGHT,
}
_WEIGHTS_BY_PARENT = {"Reports": 5000}

# The assumed lengths of the lists that have no pages.
_USUAL_LENGTH = 3
_LENGTHS = {"Query.clusters": 10, "ManifestCheck.placements": 20, "__Schema.types": 200, "__Type.fields": 8}


class _Cost(NamedTuple):
    once: int = 0
    per_item: int = 0
    """The cost for each item of the page that the selections are on."""


def cost_of(
    schema: GraphQLSchema, document: DocumentNode, operation: OperationDefinitionNode, variables: Mapping[str, Any]
) -> int:
    defaults = {
        each.variable.name.value: value_from_ast_untyped(each.default_value)
        for each in operation.variable_definitions or ()
        if each.default_value
    }
    estimate = _Estimate(schema, document, {**defaults, **variables})
    return estimate.of(operation.selection_set, schema.get_root_type(operation.operation)).once


class _Estimate:
    def __init__(self, schema: GraphQLSchema, document: DocumentNode, variables: Mapping[str, Any]) -> None:
        self._schema = schema
        self._fragments = fragments_of(document)
        self._variables = variables
        self._fragment_costs: dict[str, _Cost] = {}

    def of(self, selections: SelectionSetNode | None, parent: Any) -> _Cost:
        once = per_item = 0
        for selection in selections.selections if selections and parent else ():
            if isinstance(selection, FieldNode):
                cost = self._field(selection, parent)
            elif isinstance(selection, FragmentSpreadNode):
                cost = self._fragment(selection.name.value)
            else:
                assert isinstance(selection, InlineFragmentNode)
                condition = selection.type_condition
                kind = self._schema.get_type(condition.name.value) if condition else parent
                cost = self.of(selection.selection_set, kind)
            once, per_item = once + cost.once, per_item + cost.per_item
        return _Cost(once, per_item)

    def _fragment(self, name: str) -> _Cost:
        if name not in self._fragment_costs:
            fragment = self._fragments[name]
            kind = self._schema.get_type(fragment.type_condition.name.value)
            self._fragment_costs[name] = self.of(fragment.selection_set, kind)
        return self._fragment_costs[name]

    def _field(self, node: FieldNode, parent: Any) -> _Cost:
        if node.selection_set is None:
            return _Cost(1)
        name = node.name.value
        field = self._schema.get_field(parent, name)
        assert field is not None
        answer, place = get_named_type(field.type), f"{parent.name}.{name}"
        inner, is_list = self.of(node.selection_set, answer), is_list_type(get_nullable_type(field.type))
        is_paged = "first" in field.args
        if is_list and name == "items" and not is_paged:
            return _Cost(1, inner.once)
        weight = (
            _WEIGHTS_BY_FIELD.get(place)
            or _WEIGHTS_BY_TYPE.get(answer.name)
            or _WEIGHTS_BY_PARENT.get(parent.name)
            or (_PAGE_WEIGHT if is_paged and not is_list else 1)
        )
        if self._argument(node, "at") is not None:
            weight += _PAST_STATE_WEIGHT
        length = self._page_size(node, field) if is_paged else _LENGTHS.get(place, _USUAL_LENGTH)
        return _Cost(weight + inner.once * (length if is_list else 1) + inner.per_item * length)

    def _page_size(self, node: FieldNode, field: GraphQLField) -> int:
        """The page size that a field asks for. An invalid one gets a better message later, when the query runs."""
        for size in (self._argument(node, "first"), field.args["first"].default_value):
            if isinstance(size, int | float):
                return int(size) if 0 <= size <= LARGEST_PAGE else 0
        return PAGE_SIZE

    def _argument(self, node: FieldNode, name: str) -> Any:
        for argument in node.arguments or ():
            if argument.name.value == name:
                if isinstance(argument.value, VariableNode):
                    return self._variables.get(argument.value.name.value)
                return value_from_ast_untyped(argument.value)
        return None
