"""What a group of callers may see."""

from pydantic import Field

from whypod.settings.base import Names, Section

WHOLE_FLEET = "all"
"""The name of the built-in scope."""


class ScopeSettings(Section):
    groups: Names = Field(default=[], description="The OIDC groups whose members have this scope.")
    clusters: Names = Field(default=["*"], description="Cluster names, which may hold `*`.")
    cluster_selector: str = Field(default="", description="Of those, only the clusters whose labels match.")
    namespaces: Names = Field(description="Namespace names, which may hold `*`.")
    node_names: bool = Field(default=True, description="Show the names of nodes, and not stand-ins.")
    taint_values: bool = Field(default=True, description="Show the values of taints, and not stand-ins.")
