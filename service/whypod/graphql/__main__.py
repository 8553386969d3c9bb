"""Prints schema.graphql."""

from whypod.graphql.schema import schema

print(schema.as_str())
