"""Building the official Kubernetes client for a target, with the credentials of the moment."""

import base64
import hashlib
import math
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from urllib3 import BaseHTTPResponse, HTTPHeaderDict, Timeout

from whypod.collect.live.exec_plugin import run_plugin
from whypod.collect.live.failures import ClusterError
from whypod.collect.live.kubeconfig import Entry
from whypod.collect.live.targets import Target, look_up
from whypod.errors import InvalidInputError
from whypod.kube.kinds import KINDS

_TOKEN_FILE_LIFETIME = 300
_PEM_FIELDS = ("certificate-authority", "client-certificate", "client-key")

# Threads that import a package with import cycles at the same time can see it half made.
_importing = threading.Lock()


@dataclass(frozen=True, repr=False)
class Client:
    """Its credentials never change. To renew them, build another."""

    server: str
    rest: Any
    headers: HTTPHeaderDict
    expires_at: float
    built_at: float = field(default_factory=time.time)

    @property
    def age(self) -> float:
        return time.time() - self.built_at

    def get(self, path: str, timeout: Timeout, compressed: bool) -> BaseHTTPResponse:
        headers = self.headers | {"Accept-Encoding": "gzip" if compressed else "identity"}
        response: BaseHTTPResponse = self.rest.pool_manager.request(
            "GET", self.server + path, headers=headers, timeout=timeout, preload_content=False, redirect=False
        )
        return response

    def redact(self, text: str) -> str:
        secret = self.headers.get("Authorization", "").partition(" ")[2]
        return text.replace(secret, "[redacted]") if secret else text


def build_client(target: Target, key_folder: Path, cancelled: threading.Event) -> Client:
    """Certificates and keys that are given inline go into `key_folder`, since TLS reads them only from files."""
    try:
        cluster, user = look_up(target)
    except InvalidInputError as error:
        raise ClusterError(str(error)) from None
    user, expires_at = _with_current_credentials(user, cluster, cancelled)
    return _configure(_with_pem_files(cluster, key_folder), _with_pem_files(user, key_folder), expires_at)


def _with_current_credentials(user: Entry, cluster: Entry, cancelled: threading.Event) -> tuple[Entry, float]:
    user, expires_at = dict(user), math.inf
    plugin = user.pop("exec", None)
    if token_file := user.pop("tokenFile", None):
        user["token"], expires_at = _read_token(Path(token_file)), time.time() + _TOKEN_FILE_LIFETIME
    elif plugin and "token" not in user:
        credential = run_plugin(plugin, cluster, cancelled)
        if credential.token:
            user["token"] = credential.token
        if credential.client_certificate_data:
            user["client-certificate-data"] = base64.b64encode(credential.client_certificate_data.encode())
            user["client-key-data"] = base64.b64encode(credential.client_key_data.encode())
        if credential.expiration_timestamp:
            expires_at = credential.expiration_timestamp.timestamp()
    if "token" in user:
        user["token"] = str(user["token"]).strip()
    return user, expires_at


def _read_token(path: Path) -> str:
    try:
        token = path.read_text(errors="replace").strip()
    except OSError as error:
        raise ClusterError(f"cannot read the token file {path}: {error.strerror}") from None
    if not token:
        raise ClusterError(f"the token file {path} is empty")
    return token


def _with_pem_files(entry: Entry, folder: Path) -> Entry:
    # The client would write such files too, but keep every renewed key until the process exits.
    entry = dict(entry)
    for name in _PEM_FIELDS:
        if encoded := entry.pop(f"{name}-data", None):
            try:
                pem = base64.b64decode(encoded)
            except (ValueError, TypeError):
                raise ClusterError(f"the kubeconfig's {name}-data is not base64") from None
            path = folder / hashlib.sha256(pem).hexdigest()
            if not path.exists():
                path.write_bytes(pem)
            entry[name] = str(path)
    return entry


def _configure(cluster: Entry, user: Entry, expires_at: float) -> Client:
    with _importing:
        from kubernetes.client import Configuration
        from kubernetes.client.rest import RESTClientObject
        from kubernetes.config import ConfigException
        from kubernetes.config.kube_config import KubeConfigLoader

    configuration = Configuration()
    configuration.retries = False
    configuration.keep_alive = True
    configuration.connection_pool_maxsize = sum(len(kind.field_selectors) for kind in KINDS.values()) + 2
    kubeconfig = {
        "clusters": [{"name": "target", "cluster": cluster}],
        "users": [{"name": "target", "user": user}],
        "contexts": [{"name": "target", "context": {"cluster": "target", "user": "target"}}],
    }
    try:
        KubeConfigLoader(kubeconfig, "target").load_and_set(configuration)  # type: ignore[no-untyped-call]
    except ConfigException as error:
        # Further lines quote the output of an auth-provider's command.
        raise ClusterError(f"the kubeconfig cannot be used: {str(error).splitlines()[0]}") from None
    authorization = configuration.api_key.get("BearerToken")
    if "auth-provider" in user and not authorization:
        raise ClusterError("the kubeconfig's auth-provider gave no token; use an exec plugin instead")
    return Client(configuration.host, RESTClientObject(configuration), _headers(user, authorization), expires_at)


def _headers(user: Entry, authorization: str | None) -> HTTPHeaderDict:
    headers = HTTPHeaderDict({"Accept": "application/json", "User-Agent": "whypod"})
    if authorization:
        if not (authorization.isascii() and authorization.isprintable()):
            raise ClusterError("the token holds characters that cannot be sent")
        headers["Authorization"] = authorization
    if "as" in user:
        headers["Impersonate-User"] = str(user["as"])
        for group in user.get("as-groups", ()):
            headers.add("Impersonate-Group", str(group))
    return headers
