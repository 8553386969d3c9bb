"""The `scopes` settings: the clusters, namespaces and details that a group of callers may see."""

from pydantic import Field

from whypod.settings.base import Names, NamespacePatterns, SettingsSection

WHOLE_FLEET = "all"
"""The name of the built-in scope that sees everything."""


class ScopeSettings(SettingsSection):
    groups: Names = Field(default=[], description="The OIDC groups whose members have this scope.")
    clusters: Names = Field(default=["*"], description="Cluster names, which may hold `*`.")
    cluster_selector: str = Field(default="", description="Of those, only the clusters whose labels match.")
    namespaces: NamespacePatterns = Field(description="Namespace names, which may hold `*`.")
    node_names: bool = Field(default=True, description="Show the names of nodes, and not aliases.")
    taint_values: bool = Field(default=True, description="Show the values of taints, and not `***`.")
    user_names: bool = Field(default=False, description="Show who changed a node, as its audit log says.")
    visible_labels: Names = Field(
        default=[],
        description="With either of those off, further node labels whose values are shown. Keys may hold `*`.",
    )

    @property
    def hides_something(self) -> bool:
        return not (self.node_names and self.taint_values)

    @property
    def is_whole_fleet(self) -> bool:
        return "*" in self.clusters and "*" in self.namespaces and not self.cluster_selector.strip()
