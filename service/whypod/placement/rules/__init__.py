"""kube-scheduler's filters, one module each."""

from whypod.placement.rules import (
    inter_pod_affinity,
    node_affinity,
    node_name,
    node_ports,
    node_resources_fit,
    node_unschedulable,
    node_volume_limits,
    pod_topology_spread,
    taint_toleration,
    volume_binding,
    volume_restrictions,
    volume_zone,
)
from whypod.placement.scene import Check, Rule

# In the scheduler's order, which decides the reason that it reports for a node.
CHECKS: dict[Rule, Check] = {
    Rule.NODE_UNSCHEDULABLE: node_unschedulable.check,
    Rule.NODE_NAME: node_name.check,
    Rule.TAINT_TOLERATION: taint_toleration.check,
    Rule.NODE_AFFINITY: node_affinity.check,
    Rule.NODE_PORTS: node_ports.check,
    Rule.NODE_RESOURCES_FIT: node_resources_fit.check,
    Rule.VOLUME_RESTRICTIONS: volume_restrictions.check,
    Rule.NODE_VOLUME_LIMITS: node_volume_limits.check,
    Rule.VOLUME_BINDING: volume_binding.check,
    Rule.VOLUME_ZONE: volume_zone.check,
    Rule.POD_TOPOLOGY_SPREAD: pod_topology_spread.check,
    Rule.INTER_POD_AFFINITY: inter_pod_affinity.check,
}
