"""The three sample clusters: their pools and workloads, and the schedule of incidents that runs on each."""

from collections.abc import Iterator

from msgspec.structs import replace

from whypod.core.time import DAY, HOUR, MINUTE, Millis, to_datetime
from whypod.demo import autoscalers, devices, incidents, queues, teams
from whypod.demo.apps import DATA_TAINT, GPU_TAINT, SERVICES, SPOT_TAINT, app, standard_apps
from whypod.demo.clouds import AKS, EKS, GKE, Cloud, PoolSpec
from whypod.demo.cluster import SimulatedCluster
from whypod.demo.risks import deploy_fragile_apps
from whypod.demo.simulation import UNPUBLISHED_TAG, Incident, simulate
from whypod.kube.podspec import ClaimSource, Volume
from whypod.kube.policies import Namespace
from whypod.kube.storage import StorageClass
from whypod.kube.taints import Taint

_Schedule = Iterator[tuple[Millis, Incident]]

_LATE_NAMESPACES = ("ml",)


def simulate_fleet(now: Millis) -> Iterator[SimulatedCluster]:
    gpus = PoolSpec("gpu", "gpu", 3, (GPU_TAINT,))
    for cluster, opens_at, own_incidents in (
        (_new_cluster("prod-eu", EKS, now, 3, [PoolSpec("payments", "small", 12)]), 7 * HOUR, _prod_eu),
        (
            _new_cluster("prod-us", GKE, now, 3, [PoolSpec("payments", "small", 4), gpus], outdated="general"),
            13 * HOUR,
            _prod_us,
        ),
        (_new_cluster("staging", AKS, now, 1, [PoolSpec("payments", "small", 3)]), 9 * HOUR, _staging),
    ):
        simulate(cluster, [*_daily_routine(cluster, opens_at), *own_incidents(cluster, now)])
        yield cluster


def _new_cluster(
    name: str, cloud: Cloud, now: Millis, scale: int, own_pools: list[PoolSpec], outdated: str = ""
) -> SimulatedCluster:
    pools = [
        PoolSpec("general", "medium", 5 + scale // 2),
        PoolSpec("web", "small", 3),
        PoolSpec("checkout", "small", 3),
        PoolSpec("data", "memory", 3, (DATA_TAINT,)),
        PoolSpec("spot", "small", 3, (SPOT_TAINT,), cloud.spot_labels),
        *own_pools,
    ]
    cluster = SimulatedCluster(name, cloud, pools, now)
    for pool in pools:
        version = cloud.previous_version if pool.name == outdated else cloud.version
        for _ in range(pool.count):
            cluster.put(replace(cluster.new_node(pool.name), ready=True, kubelet_version=version))
    cluster.create(
        StorageClass(uid="", name="ssd", provisioner=cloud.disk_driver, waits_for_consumer=True, is_default=True)
    )
    workloads = standard_apps(scale)
    for namespace in sorted({workload.namespace for workload in workloads}.union(_LATE_NAMESPACES)):
        cluster.create(Namespace(uid="", name=namespace, labels=teams.labels_of(namespace)))
    for workload in workloads:
        cluster.create(workload)
    return cluster


def _daily_routine(cluster: SimulatedCluster, opens_at: Millis) -> _Schedule:
    """Schedule each day's load, jobs and releases. Times are in UTC, so that reports by day look right."""
    random = cluster.random
    for number, day in enumerate(range(cluster.watched_since // DAY * DAY, cluster.now, DAY)):
        is_weekday = to_datetime(day).weekday() < 5
        extra_pods = random.randint(2, 4) if is_weekday else 1
        schedule = [
            (opens_at + random.randrange(HOUR), incidents.busy_day(cluster, extra_pods, random.randint(7, 9) * HOUR)),
            (HOUR, incidents.run_job(cluster, "analytics/nightly-export")),
        ]
        if number % 2:
            schedule.append((random.randrange(DAY), incidents.reclaim_spot_node(cluster)))
        if is_weekday:
            release = incidents.release(cluster, random.choice(SERVICES), f"2.{5 + number}.0")
            schedule.append((opens_at + random.randrange(2 * HOUR, 7 * HOUR), release))
        # Nothing begins in the last hour, so that only the intended pods wait at the end.
        for offset, incident in schedule:
            if cluster.watched_since < day + offset < cluster.now - HOUR:
                yield day + offset, incident


def _prod_eu(cluster: SimulatedCluster, now: Millis) -> _Schedule:
    yield now - 5 * DAY, teams.hand_over(cluster, "shop", "retail")
    yield now - 4 * DAY, incidents.flap(cluster, "general")
    yield now - 3 * DAY, incidents.label_pool(cluster, "payments", {"compliance": "pci"})

    night = (now - 4 * HOUR) // DAY * DAY + 2 * HOUR + 10 * MINUTE
    maintenance = Taint(key="maintenance", value="kernel-patch", effect="NoSchedule")
    yield night - 6 * MINUTE, incidents.taint_pool(cluster, "checkout", maintenance, lifted_after=46 * MINUTE)
    yield night, incidents.release(cluster, "shop/checkout", "2.4.1")

    dedicated = Taint(key="dedicated", value="payments", effect="NoSchedule")
    yield now - 16 * MINUTE, incidents.taint_pool(cluster, "payments", dedicated)
    yield now - 14 * MINUTE, incidents.scale(cluster, "payments/api", 9)
    # A fourth replica that must have a node to itself, in a pool of three.
    yield now - 9 * MINUTE, incidents.scale(cluster, "data/queue", 4)


def _prod_us(cluster: SimulatedCluster, now: Millis) -> _Schedule:
    recommender = app("Deployment", "ml/recommender", 3, "2", "8Gi", "gpu", resource_claims=(devices.ONE_GPU,))
    yield now - 6 * DAY - 8 * HOUR, devices.install(cluster, "gpu", "ml")
    # It lacks the toleration, so the GPUs stand idle while it waits.
    fine_tune = app("Job", "ml/fine-tune", 2, "2", "8Gi", "gpu", resource_claims=(devices.ONE_GPU,), tolerations=())
    yield now - 6 * DAY - 7 * HOUR, incidents.try_out(cluster, fine_tune, 6 * HOUR)
    yield now - 6 * DAY, incidents.deploy(cluster, recommender)
    yield now - 2 * DAY, incidents.upgrade_pool(cluster, "general")
    # The pool's maximum is too low for the one workload's maximum, and the other's needs no new node.
    yield now - 50 * MINUTE, autoscalers.autoscale_pool(cluster, "checkout", 5)
    yield now - 50 * MINUTE, autoscalers.autoscale_workload(cluster, "shop/checkout", 30)
    yield now - 50 * MINUTE, autoscalers.autoscale_workload(cluster, "shop/cart", 12)
    yield now - 3 * HOUR, queues.install(cluster, "ml")
    yield now - 2 * HOUR, queues.submit(cluster, app("Job", "ml/train-ranker", 2, "500m", "1Gi", "general"))
    yield now - 10 * MINUTE, queues.submit(cluster, app("Job", "ml/train-embeddings", 2, "500m", "1Gi", "general"))
    yield now - 12 * MINUTE, incidents.scale(cluster, "ml/recommender", 5)
    yield now - 6 * MINUTE, incidents.deploy(cluster, app("Job", "analytics/backfill", 1, "2", "96Gi", "general"))


def _staging(cluster: SimulatedCluster, now: Millis) -> _Schedule:
    cluster.unwatched = (now - 35 * HOUR, now - 31 * HOUR)
    yield (
        now - 11 * MINUTE,
        incidents.deploy(cluster, app("Deployment", "search/suggest", 2, "250m", "512Mi", "genral")),
    )
    volumes = (Volume("uploads", ClaimSource("uploads")),)
    uploader = app("Deployment", "media/uploader", 1, "250m", "512Mi", "general", volumes=volumes)
    yield now - 8 * MINUTE, incidents.deploy(cluster, uploader)
    yield now - 5 * MINUTE, incidents.release(cluster, "accounts/profile", UNPUBLISHED_TAG)
    # The quota has room for two of the four replicas.
    yield now - 4 * MINUTE, incidents.set_quota(cluster, "ml", {"requests.cpu": "500m"})
    embedder = app("Deployment", "ml/embedder", 4, "250m", "512Mi", "general")
    yield now - 3 * MINUTE, incidents.deploy(cluster, embedder)
    yield now - 2 * MINUTE, deploy_fragile_apps(cluster)
