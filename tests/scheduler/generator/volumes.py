"""Storage classes, claims in every condition, volumes, and limits on attaching them."""

from tests.scheduler.generator.dice import BETA_ZONE_LABEL, REGION_LABEL, TERMINATING, ZONES
from tests.scheduler.generator.nodes import random_name_field, random_term
from tests.support.objects import api_object, claim, csi_node, node_term, reference_to, storage_class, volume
from whypod.kube.nodes import HOSTNAME_LABEL, ZONE_LABEL
from whypod.kube.quantity import amount
from whypod.kube.storage import NO_PROVISIONER

_DRIVERS = ("csi.example", "sized.example")
_EBS_PLUGIN, _EBS_DRIVER = "kubernetes.io/aws-ebs", "ebs.csi.aws.com"
_WAITING_CLASSES = ("local", "local", "zonal", "sized", "anywhere")
_SIZES = ("1Gi", "5Gi", "5G", "20Gi")
_CLAIM_COUNT = 36


def random_storage(dice):
    """The claims are all in the default namespace."""
    topologies = [{"matchLabelExpressions": [{"key": ZONE_LABEL, "values": dice.some(ZONES)}]}]
    topologies += [{"matchLabelExpressions": [{"key": "rack", "values": ["r1"]}]}] * dice.chance(0.5)
    objects = [
        storage_class("local", NO_PROVISIONER),
        storage_class("zonal", allowedTopologies=topologies),
        storage_class("sized", "sized.example", **dice.maybe(0.3, {"allowedTopologies": topologies})),
        storage_class("anywhere"),
        storage_class("immediate", waits=False),
        api_object("CSIDriver", "sized.example", spec={"storageCapacity": dice.chance(0.9)}),
        *(_capacity(dice, f"capacity{number}") for number in range(4)),
        *(_free_volume(dice, number) for number in range(10)),
        *(_csi_node(dice, name) for name in dice.nodes if dice.chance(0.85)),
    ]
    for number in range(_CLAIM_COUNT):
        objects += _claim_with_volume(dice, f"claim{number}")
    return objects + [_attachment(dice, f"attachment{number}") for number in range(6)]


def random_volumes(dice):
    sources = dice.several(_source, dice.pick(1, 2, 3))
    return [{"name": f"v{number}", **source} for number, source in enumerate(sources)]


def ephemeral_claims(dice, pod):
    """What the ephemeral volume controller has made for a pod so far, or what else has taken the name."""
    for each in pod["spec"]["volumes"]:
        if "ephemeral" in each and dice.chance(0.85):
            owners = dice.maybe(0.9 + bool(pod["spec"].get("nodeName")), {"ownerReferences": [reference_to(pod)]})
            made, *volumes = _claim_with_volume(dice, f"{pod['metadata']['name']}-{each['name']}")
            made["metadata"] |= owners
            yield from (made, *volumes)


def _source(dice):
    if dice.chance(0.68):
        name = "missing" if dice.chance(0.02) else f"claim{dice.randrange(_CLAIM_COUNT)}"
        return {"persistentVolumeClaim": {"claimName": name}}
    read_only = {"readOnly": dice.chance(0.4)}
    iscsi = {"targetPortal": "storage.example", "iqn": f"iqn.2001-04.com.example:{dice.pick('a', 'b')}", "lun": 0}
    rbd = {"monitors": dice.some(("m1", "m2", "m3")), "image": "disk"} | dice.maybe(0.3, {"pool": "other"})
    return dice.pick(
        *[{"ephemeral": {"volumeClaimTemplate": {"spec": claim("template")["spec"]}}}] * 3,
        *[{"iscsi": iscsi | read_only}, {"rbd": rbd | read_only}] * 2,
        {"gcePersistentDisk": {"pdName": "disk"} | read_only},
        {"awsElasticBlockStore": {"volumeID": dice.pick("vol-1", "vol-2")} | read_only},
        {"csi": {"driver": "csi.example"}},
        {"emptyDir": {}},
    )


def _claim_with_volume(dice, name):
    mode = "ReadWriteOncePod" if dice.chance(0.15) else "ReadWriteOnce"
    if dice.chance(0.4):
        return [_waiting_claim(dice, name, mode)]
    bound = claim(name, volume=f"of-{name}", mode=mode, storageClassName=dice.pick("", "anywhere", "immediate"))
    its_volume = _bound_volume(dice, f"of-{name}", mode)
    match dice.randrange(40):
        case 0:
            return [bound]
        case 1:
            bound["status"]["phase"] = "Lost"
        case 2:
            bound["metadata"] |= TERMINATING
        case 3:
            del bound["metadata"]["annotations"]
    return [bound, its_volume]


def _waiting_claim(dice, name, mode):
    class_name = dice.pick("", "immediate", "absent", None) if dice.chance(0.08) else dice.choice(_WAITING_CLASSES)
    promised = {"volume.kubernetes.io/selected-node": dice.choice(dice.nodes)}
    extras = dice.maybe(0.1, {"volumeMode": "Block", "selector": {"matchLabels": {"speed": "fast"}}})
    metadata = dice.maybe(0.15, {"annotations": promised})
    return claim(name, size=dice.choice(_SIZES), mode=mode, storageClassName=class_name, metadata=metadata, **extras)


def _bound_volume(dice, name, mode):
    zones = {key: "__".join(dice.some(ZONES)) for key in (ZONE_LABEL, BETA_ZONE_LABEL)}
    labels = dice.maybe(0.25, zones) | dice.maybe(0.08, {REGION_LABEL: "east", ZONE_LABEL: "a____b"})
    source = dice.pick(
        *({"driver": driver} for driver in _DRIVERS * 6),
        {"csi": {"driver": "csi.example", "volumeHandle": "shared"}},
        {"driver": None, "nfs": {"server": "storage.example", "path": "/"}},
        {"driver": None, "awsElasticBlockStore": {"volumeID": f"vol-{dice.randrange(4)}"}},
    )
    return volume(name, mode=mode, labels=labels, terms=_terms(dice) if dice.chance(0.35) else None, **source)


def _free_volume(dice, number):
    reserved = {"namespace": "default", "name": f"claim{dice.randrange(_CLAIM_COUNT)}"} | dice.maybe(0.2, {"uid": "x"})
    made = volume(
        f"free{number}",
        # Among volumes of one size, the scheduler's choice is a matter of chance.
        size=str(amount("storage", dice.choice(_SIZES)) + number),
        mode=dice.pick(*["ReadWriteOnce"] * 5, "ReadWriteOncePod", "ReadOnlyMany"),
        labels=dice.maybe(0.5, {"speed": "fast"}),
        terms=_terms(dice) if dice.chance(0.9) else None,
        storageClassName=dice.pick("local", "local", "local", "zonal", "sized"),
        **dice.maybe(0.12, {"volumeMode": "Block", "claimRef": reserved}),
    )
    made["status"] |= dice.maybe(0.1, {"phase": "Released"})
    made["metadata"] |= dice.maybe(0.05, TERMINATING)
    return made


def _terms(dice):
    def term(dice):
        on_hosts = node_term(HOSTNAME_LABEL, "In", *dice.some(dice.nodes, 3))
        in_zones = node_term(ZONE_LABEL, "In", *dice.some(ZONES))
        return dice.pick(*[on_hosts, in_zones] * 3, random_term(dice), {"matchFields": [random_name_field(dice)]})

    return dice.several(term, dice.pick(1, 1, 2))


def _capacity(dice, name):
    where = dice.pick({}, *({"matchLabels": {ZONE_LABEL: zone}} for zone in ZONES * 2))
    fields = dice.maybe(0.9, {"nodeTopology": where, "capacity": dice.choice(_SIZES)})
    largest = dice.maybe(0.3, {"maximumVolumeSize": dice.choice(_SIZES)})
    return api_object("CSIStorageCapacity", name, storageClassName="sized", **fields, **largest)


def _csi_node(dice, name):
    made = csi_node(name, dice.maybe(0.8, {driver: dice.randint(0, 3) for driver in (*_DRIVERS, _EBS_DRIVER)}))
    migrated = {"storage.alpha.kubernetes.io/migrated-plugins": _EBS_PLUGIN}
    made["metadata"] |= dice.maybe(0.6, {"annotations": migrated})
    return made


def _attachment(dice, name):
    source = {"persistentVolumeName": f"of-claim{dice.randrange(_CLAIM_COUNT)}"}
    spec = {"attacher": dice.choice(_DRIVERS), "nodeName": dice.choice(dice.nodes), "source": source}
    return api_object("VolumeAttachment", name, spec=spec)
