"""The stored facts of the sample fleet, which has something of every kind that a release records."""

from tests.support.service import Client
from whypod.core.time import parse_time

MONTH_END = parse_time("2026-03-31T12:00:00Z")
SAMPLE_CLUSTERS = ["prod-eu", "prod-us", "staging"]

# Only what is stored, and no wording: a later release may explain it better.
_QUERY = """query ($in: [String!]) {
  taintHistory(filter: {clusters: $in}, first: 500) {
    totalCount items { nodeName taint { text } firstSeenAt endedAt addedBy { user realUser } removedBy { user } }
  }
  labelHistory(filter: {clusters: $in}) { totalCount }
  waits(filter: {clusters: $in}, first: 100) { totalCount items { podName startedAt endedAt cause { code } } }
  stagePeriods(filter: {clusters: $in}, first: 100) { totalCount items { workloadName stage cause startedAt endedAt } }
  evictions(filter: {clusters: $in}) { totalCount }
  risks(filter: {clusters: $in}) { items { clusterName workloadName kind since } }
  pendingWorkloads(filter: {clusters: $in}) { items { clusterName name waitingSince } }
  reports(month: "2026-03", clusters: $in) {
    waits(groupBy: TEAM) { items { group { team } count totalSeconds } }
    idle { items { cpuHours memoryHours gpuHours } }
  }
}"""


def sample_facts(store):
    return Client(store, MONTH_END).query(_QUERY, **{"in": SAMPLE_CLUSTERS})
