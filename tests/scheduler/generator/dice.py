"""Chance, and the few names that generated objects share so that they often meet."""

import random

from whypod.kube.nodes import HOSTNAME_LABEL, ZONE_LABEL

NAMESPACES = ("default", "blue", "green")
ZONES = ("a", "b", "c")
APPS = ("web", "db", "cache", "queue")
TOPOLOGY_KEYS = (HOSTNAME_LABEL, HOSTNAME_LABEL, ZONE_LABEL, ZONE_LABEL, "rack", "disk")
REGION_LABEL = "topology.kubernetes.io/region"
BETA_ZONE_LABEL = "failure-domain.beta.kubernetes.io/zone"
GPU = "example.com/gpu"
TERMINATING = {"deletionTimestamp": "2030-01-01T00:00:00Z"}
IMAGE_SIZES = {
    "registry.example/app:1": 300 * 2**20,
    "registry.example/big:2": 2500 * 2**20,
    "registry.example/tiny:1": 2**20,
    "registry.example:5000/untagged:latest": 700 * 2**20,
}


class Dice(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.nodes = [f"n{number}" for number in range(self.choice((3, 5, 8, 12, 14)))]

    def chance(self, probability):
        return self.random() < probability

    def pick(self, *options):
        return self.choice(options)

    def some(self, options, most=2):
        """At least one of them."""
        return self.sample(list(options), self.randint(1, min(most, len(options))))

    def several(self, make, most=2):
        return [make(self) for _ in range(self.randint(1, most))]

    def maybe(self, probability, fields):
        """Each of the fields with that probability."""
        return {name: value for name, value in fields.items() if self.chance(probability)}

    def namespace(self):
        return self.pick("default", "default", *NAMESPACES)
