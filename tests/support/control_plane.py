"""A real Kubernetes control plane on loopback.

There are no kubelets: a Node is just an object, and a bound Pod stays in phase Pending until a test says otherwise.
"""

import json
import os
import secrets
import shutil
import subprocess
from base64 import b64decode, b64encode
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

import httpx

from tests.support import plain_http, programs
from tests.support.certificates import write_certificates
from tests.support.kube_api import Api, ApiError, Json, Resource
from tests.support.polling import eventually
from tests.support.processes import Process, free_port
from tests.support.slow import require_slow_mark

Part = Literal["etcd", "apiserver", "scheduler", "controllers"]

# Without node-lifecycle, which would find no kubelets and taint every node as unreachable.
DEFAULT_CONTROLLERS = (
    "daemonset",
    "deployment",
    "garbagecollector",
    "job",
    "persistentvolume-binder",
    "replicaset",
    "statefulset",
    "taint-eviction-controller",
)

# Each of these waits for something that does not run here: a token controller, a kubelet, a protection controller.
_DISABLED_ADMISSION = "ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection"
_SYSTEM_NAMESPACES = {"default", "kube-node-lease", "kube-public", "kube-system"}

# The API server makes these for itself, at times of its own choosing.
_SERVER_KINDS = {"APIService", "FlowSchema", "IPAddress", "PriorityLevelConfiguration", "ServiceCIDR"}
_SERVER_OBJECTS = {
    ("ConfigMap", "kube-system", "extension-apiserver-authentication"),
    ("ConfigMap", "kube-system", "kube-apiserver-legacy-service-account-token-tracking"),
    ("Service", "default", "kubernetes"),
}
# The resources that etcd does not keep under their plural.
_ETCD_FOLDERS = {
    "endpoints": "services",
    "ingresses": "ingress",
    "nodes": "minions",
    "replicationcontrollers": "controllers",
}


class ControlPlane:
    """A running etcd and API server, as a context manager. Starting a part that already runs restarts it."""

    def __init__(self, folder: Path, name: str = "test", version: str = programs.KUBE_VERSION) -> None:
        self.folder = folder.resolve()
        self.name = name
        self.version = version
        self.bin = programs.kubernetes(version)
        self.port = free_port()
        self.server = f"https://127.0.0.1:{self.port}"
        self.ca_file = self.folder / "ca.crt"
        self.kubeconfig = self.folder / "kubeconfig"
        self.reader_kubeconfig = self.folder / "reader.kubeconfig"
        self.admin_token = secrets.token_hex(16)
        self.reader_token = secrets.token_hex(16)
        self._certificate = self.folder / "server.crt"
        self._key = self.folder / "server.key"
        self._tokens = self.folder / "tokens.csv"
        self._etcd = f"http://127.0.0.1:{free_port()}"
        self._environment = {"PATH": os.defpath, "HOME": str(self.folder), **programs.go_settings()}
        self._processes: dict[Part, Process] = {}
        self._apiserver_flags: tuple[str, ...] = ()

    def __enter__(self) -> Self:
        require_slow_mark("a control plane")
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_certificates(self.ca_file, self._certificate, self._key)
        self._tokens.write_text(f"{self.admin_token},admin,admin,system:masters\n{self.reader_token},reader,reader\n")
        write_kubeconfig(self.kubeconfig, self)
        write_kubeconfig(self.reader_kubeconfig, self, reader=True)
        self.api = Api(self.server, self.ca_file, self.admin_token)
        try:
            self.start_etcd()
            self.start_apiserver()
            self._first_revision = int(self.api.request("GET", "/api/v1/namespaces")["metadata"]["resourceVersion"])
            self._built_in = {_identity(obj) for kind in self._resettable() for obj in self.api.list(kind)}
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for part in list(self._processes):
            self.stop(part)
        self.api.close()
        # pytest keeps old folders, which is good for the logs but not for etcd's preallocated 128 MB.
        shutil.rmtree(self.folder / "etcd", ignore_errors=True)

    def start_etcd(self) -> None:
        peer = f"http://127.0.0.1:{free_port()}"
        self._start(
            "etcd",
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={self._etcd}",
            f"--advertise-client-urls={self._etcd}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
            "--election-timeout=500",  # The least allowed. A lone member still sits out an election before it serves.
        ).wait_until(lambda: self._answers(f"{self._etcd}/health"))

    def compact_etcd(self, revision: str) -> None:
        """Drop etcd's history before a resource version, as the API server does every five minutes."""
        compaction = {"revision": revision, "physical": True}
        plain_http.request("POST", f"{self._etcd}/v3/kv/compaction", json=compaction).raise_for_status()

    def start_apiserver(self, *flags: str) -> None:
        """Start or restart the API server. Its address, credentials and objects stay the same."""
        self._apiserver_flags = flags
        self._start(
            "apiserver",
            "kube-apiserver",
            *self._serving_flags(self.port),
            f"--etcd-servers={self._etcd}",
            f"--token-auth-file={self._tokens}",
            "--authorization-mode=RBAC",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",  # Endpoints may not hold a loopback address.
            "--service-cluster-ip-range=127.100.0.0/24",
            f"--service-account-issuer={self.server}",
            f"--service-account-key-file={self._key}",
            f"--service-account-signing-key-file={self._key}",
            f"--disable-admission-plugins={_DISABLED_ADMISSION}",
            "--allow-privileged",
            "--delete-collection-workers=8",
            *flags,
        ).wait_until(self._apiserver_is_ready)

    def start_scheduler(self, *flags: str) -> None:
        self._start_client("scheduler", "kube-scheduler", *flags)

    def start_controllers(self, controllers: Sequence[str] | str = DEFAULT_CONTROLLERS, *flags: str) -> None:
        names = controllers if isinstance(controllers, str) else ",".join(controllers)
        self._start_client(
            "controllers",
            "kube-controller-manager",
            f"--controllers={names}",
            f"--flex-volume-plugin-dir={self.folder / 'volume-plugins'}",  # It would create one under /usr.
            *flags,
        )

    def stop(self, part: Part) -> None:
        """Kill a part if it runs."""
        if process := self._processes.pop(part, None):
            process.stop()

    def running(self, part: Part) -> bool:
        return part in self._processes and self._processes[part].running

    def log(self, part: Part) -> Path:
        """The output of a part's latest run."""
        return self.folder / f"{part}.log"

    def kubectl(self, *args: str | Path, input: str | None = None) -> str:
        """Run kubectl as the admin and return its output. A CalledProcessError shows its complaint."""
        environment = self._environment | {"KUBECONFIG": str(self.kubeconfig)}
        command = [self.bin / "kubectl", *args]
        try:
            return subprocess.run(
                command, input=input or "", env=environment, capture_output=True, text=True, timeout=120, check=True
            ).stdout
        except subprocess.CalledProcessError as error:
            error.add_note(error.stderr)
            raise

    def reset(self) -> None:
        """Go back to a bare API server without anything that was created since the start.

        Changes to built-in objects stay, except for the labels and annotations of namespaces.
        """
        self.stop("scheduler")
        self.stop("controllers")
        if not self.running("etcd"):
            self.stop("apiserver")
            self.start_etcd()
        # Objects of an API that only a flag turns on would stay in etcd, and come back in a later test.
        if self.running("apiserver") and any(flag.startswith("--runtime-config") for flag in self._apiserver_flags):
            self._delete_all()
        if self._apiserver_flags or not self.running("apiserver"):
            self.start_apiserver()
        self._delete_all()
        for namespace in self.api.list("Namespace"):
            metadata = namespace["metadata"]
            if len(metadata["labels"]) > 1 or metadata.get("annotations"):
                self.api.patch("Namespace", metadata["name"], {"metadata": {"labels": None, "annotations": None}})

    def _delete_all(self) -> None:
        for resource in self._with_new_objects(self._resettable()):
            eventually(lambda resource=resource: self._sweep(resource))

    def _with_new_objects(self, resources: list[Resource]) -> list[Resource]:
        """Those of the resources that have objects made since the start. One look at etcd spares a list of each."""
        query = {
            # The keys that begin with "/registry/", since "0" follows "/".
            "key": b64encode(b"/registry/").decode(),
            "range_end": b64encode(b"/registry0").decode(),
            "min_create_revision": self._first_revision + 1,
            "keys_only": True,
        }
        answer = plain_http.request("POST", f"{self._etcd}/v3/kv/range", json=query).raise_for_status().json()
        folders = {_folder_of(b64decode(each["key"]).decode()) for each in answer.get("kvs", ())}
        return [each for each in resources if _ETCD_FOLDERS.get(each.plural, each.plural) in folders]

    def _resettable(self) -> list[Resource]:
        by_kind: dict[str, Resource] = {}
        for resource in self.api.discover():
            if {"list", "delete"} <= resource.verbs and resource.kind not in _SERVER_KINDS:
                by_kind.setdefault(resource.kind, resource)
        # What holds other objects goes last.
        return sorted(by_kind.values(), key=lambda r: r.kind in ("CustomResourceDefinition", "Namespace"))

    def _sweep(self, resource: Resource) -> bool:
        """Remove what tests made of one kind, and say whether there was nothing to remove."""
        objects = self.api.list(resource)
        made = [obj for obj in objects if not self._is_built_in(obj)]
        if made and len(made) == len(objects):
            self.api.delete_all(resource)
        else:
            for obj in made:
                self.api.purge(obj)
        return not made

    def _is_built_in(self, obj: Json) -> bool:
        identity = _identity(obj)
        is_server_lease = "apiserver.kubernetes.io/identity" in obj["metadata"].get("labels", {})
        return identity in self._built_in or identity in _SERVER_OBJECTS or is_server_lease

    def _start(self, part: Part, program: str, *flags: str) -> Process:
        self.stop(part)
        self.log(part).unlink(missing_ok=True)
        self._processes[part] = Process([self.bin / program, *flags], self.log(part), env=self._environment)
        return self._processes[part]

    def _start_client(self, part: Part, program: str, *flags: str) -> None:
        port = free_port()
        self._start(
            part,
            program,
            *self._serving_flags(port),
            f"--kubeconfig={self.kubeconfig}",
            "--leader-elect=false",
            "--kube-api-qps=1000",
            "--kube-api-burst=1000",
            *flags,
        ).wait_until(lambda: "--secure-port=0" in flags or self._answers(f"https://127.0.0.1:{port}/healthz"))

    def _serving_flags(self, port: int) -> list[str]:
        return [
            "--bind-address=127.0.0.1",
            f"--secure-port={port}",
            f"--tls-cert-file={self._certificate}",
            f"--tls-private-key-file={self._key}",
        ]

    def _answers(self, url: str) -> bool:
        try:
            self.api.request("GET", url, timeout=5)
        except (ApiError, httpx.TransportError):
            return False
        return True

    def _apiserver_is_ready(self) -> bool:
        paths = ["/readyz", *(f"/api/v1/namespaces/{name}" for name in _SYSTEM_NAMESPACES)]
        return all(self._answers(path) for path in paths)


def write_kubeconfig(path: Path, *planes: ControlPlane, reader: bool = False) -> Path:
    """Write a kubeconfig with a context for each plane, named after it. The first is the current one."""
    config: Json = {"apiVersion": "v1", "kind": "Config", "current-context": planes[0].name}
    for plane in planes:
        # Users are named after the plane too, or they would collide in a KUBECONFIG list.
        entries = {
            "cluster": {"server": plane.server, "certificate-authority": str(plane.ca_file)},
            "user": {"token": plane.reader_token if reader else plane.admin_token},
            "context": {"cluster": plane.name, "user": plane.name},
        }
        for section, entry in entries.items():
            config.setdefault(f"{section}s", []).append({"name": plane.name, section: entry})
    path.write_text(json.dumps(config, indent=2))
    return path


def _folder_of(etcd_key: str) -> str:
    """The folder in /registry/FOLDER/... or, as for custom resources, in /registry/GROUP/FOLDER/..."""
    _, _, first, second, *_ = f"{etcd_key}/".split("/")
    return second if "." in first else first


def _identity(obj: Json) -> tuple[str, str | None, str]:
    return obj["kind"], obj["metadata"].get("namespace"), obj["metadata"]["name"]
