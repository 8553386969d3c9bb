"""Containers, with their requests and ports."""

from tests.scheduler.generator.dice import GPU, IMAGE_SIZES
from tests.support.objects import api_object, container

_IMAGES = [image.removesuffix(":latest") for image in IMAGE_SIZES]
_OVERHEAD = {"cpu": "250m", "memory": "120Mi"}
RUNTIME_CLASS = api_object("RuntimeClass", "sandbox", handler="sandbox", overhead={"podFixed": _OVERHEAD})


def random_containers(dice, *, large, port_share):
    """The fields of a pod spec that make up its request."""
    ports = dice.some((80, 443, 9100)) if dice.chance(port_share) else []
    containers = [_container(dice, f"c{number}", large) for number in range(dice.pick(1, 1, 2))]
    init = [
        _container(dice, f"i{number}", large) | dice.maybe(0.5, {"restartPolicy": "Always"})
        for number in range(dice.pick(0, 0, 0, 1, 2, 3))
    ]
    spec = {"containers": containers, "initContainers": init, "hostNetwork": dice.chance(0.1)}
    for number in ports:
        extras = {"protocol": dice.pick("UDP", "TCP"), "hostIP": dice.pick("0.0.0.0", "127.0.0.2", "127.0.0.3", "::")}
        port = {"containerPort": number} | dice.maybe(0.9, {"hostPort": number}) | dice.maybe(0.35, extras)
        dice.choice(containers + init).setdefault("ports", []).append(port)
    if dice.chance(0.1):
        # These must cover what the containers request.
        for each in containers + init:
            each["resources"] = {"requests": dice.maybe(0.4, {"cpu": "100m", "memory": "64Mi"})}
        amounts = dice.maybe(0.7, {"cpu": dice.pick("500m", "2"), "memory": dice.pick("1Gi", "5Gi")})
        spec["resources"] = {dice.pick("requests", "requests", "limits"): amounts}
    return spec | dice.maybe(0.1, {"runtimeClassName": "sandbox"})


def random_resize(dice, spec):
    """The status of a running pod whose containers were granted other amounts than its spec asks for."""

    def status(of):
        def amounts():
            return dice.maybe(0.8, {"cpu": dice.pick("50m", "1", "2"), "memory": dice.pick("32Mi", "3Gi")})

        granted = dice.maybe(0.8, {"resources": {"requests": amounts()}, "allocatedResources": amounts()})
        return {"name": of["name"], "image": of["image"], "imageID": "", "ready": True, "restartCount": 0, **granted}

    pending = {"type": "PodResizePending", "status": "True", "reason": dice.pick("Infeasible", "Deferred")}
    return {
        "containerStatuses": [status(each) for each in spec["containers"]],
        "initContainerStatuses": [status(each) for each in spec["initContainers"]],
        **dice.maybe(0.5, {"conditions": [pending]}),
    }


def _container(dice, name, large):
    cpu = dice.pick("0", "0.0005", "100m", "250m", "500m", *(("1", "1500m", "3") if large else ()))
    memory = dice.pick("0", "100500m", "128Mi", "500M", "1Gi", *(("2Gi", "6G") if large else ()))
    amounts = dice.maybe(0.7, {"cpu": cpu, "memory": memory}) | dice.maybe(0.05, {"ephemeral-storage": "4Gi"})
    requests, limits = ({}, amounts) if dice.chance(0.15) else (amounts, {})
    limits |= dice.maybe(0.06, {GPU: dice.pick("0", "1", "2")})
    if "cpu" in amounts:
        limits |= dice.maybe(0.03, {"hugepages-2Mi": "4Mi"})
    return container(name, requests=requests, limits=limits, image=dice.choice(_IMAGES))
