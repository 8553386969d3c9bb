"""The real Dockerfile, built with Buildah and run against a real control plane: `make image-test`.

It needs root, debootstrap and netavark, but no container engine and no registry. The file's name keeps it out of CI.
"""

import json
import os
import re
import shutil
import signal
import ssl
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests.deploy.containers import ROOT
from tests.ingest.live.test_access import grant
from tests.server.mcp.assistant import calling, over_http, said
from tests.support import programs
from tests.support.callers import bearer
from tests.support.objects import deployment, node, pod_of
from tests.support.polling import eventually
from tests.support.processes import Process, children_of, free_port

pytestmark = pytest.mark.timeout(1800)

_BASE_PACKAGES = "ca-certificates,python-is-python3,python3-pip,python3-venv"
_CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
_UNPRIVILEGED = ("--isolation=chroot", "--ulimit=nofile=4096:4096", "--ulimit=nproc=4096:4096")


class Buildah:
    """Buildah with its images and its settings in one folder."""

    def __init__(self, folder):
        (folder / "containers.conf").write_text('[engine]\nhelper_binaries_dir = ["/usr/lib/podman"]\n')
        (folder / "policy.json").write_text('{"default": [{"type": "insecureAcceptAnything"}]}')
        (folder / "registries.conf").touch()
        self.policy = f"--signature-policy={folder}/policy.json"
        self.environment = {
            "PATH": os.pathsep.join([str(programs.buildah()), os.defpath, "/usr/sbin"]),
            "HOME": str(folder),
            "CONTAINERS_CONF": str(folder / "containers.conf"),
            "CONTAINERS_REGISTRIES_CONF": str(folder / "registries.conf"),
        }
        self.command = [programs.buildah() / "buildah", "--storage-driver=vfs"]
        self.command += [f"--root={folder}/images", f"--runroot={folder}/run"]

    def __call__(self, *arguments):
        result = subprocess.run([*self.command, *arguments], env=self.environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout.strip()


def make_base(buildah):
    """Debian 13 with its own Python 3.13, in place of `python:3.13-slim`, which only a registry has."""
    container = buildah("from", buildah.policy, "scratch")
    root = Path(buildah("mount", container))
    debootstrap = [programs.installed("debootstrap"), "--variant=minbase", f"--include={_BASE_PACKAGES}"]
    subprocess.run([*debootstrap, "trixie", root], check=True, capture_output=True)
    shutil.rmtree(root / "var/cache/apt/archives")
    # As in the official image, pip may install beside the system's packages.
    (root / "usr/lib/python3.13/EXTERNALLY-MANAGED").unlink()
    # The build trusts what this machine trusts, such as the certificate of a package mirror.
    shutil.copy(ssl.get_default_verify_paths().cafile or _CERTIFICATES, root / _CERTIFICATES.lstrip("/"))
    variables = "PATH=/usr/local/bin:/usr/sbin:/usr/bin", f"SSL_CERT_FILE={_CERTIFICATES}", f"PIP_CERT={_CERTIFICATES}"
    buildah("config", *(f"--env={each}" for each in variables), container)
    buildah("commit", buildah.policy, "--rm", container, "base")


@pytest.fixture(scope="module")
def buildah(tmp_path_factory):
    folder = tmp_path_factory.mktemp("buildah")
    buildah = Buildah(folder)
    make_base(buildah)
    options = buildah.policy, *_UNPRIVILEGED, "--pull=never", "--build-arg=PYTHON_IMAGE=localhost/base"
    buildah("build", *options, "--tag=whypod", ROOT)
    yield buildah
    shutil.rmtree(folder)


class Container:
    """A new container of the image. Commands get the image's own user, variables and entry point."""

    def __init__(self, buildah, folder):
        self.buildah, self._log = buildah, folder / "container.log"
        self.name = buildah("from", buildah.policy, "--pull=never", *_UNPRIVILEGED, "localhost/whypod")
        self.config = json.loads(buildah("inspect", self.name))["OCIv1"]["config"]

    def command(self, *words):
        return [*self.buildah.command, "run", "--isolation=chroot", self.name, "--", *words]

    def run(self, *words):
        return subprocess.run(self.command(*words), env=self.buildah.environment, capture_output=True, text=True)

    def whypod(self, *arguments):
        return self.run(*self.config["Entrypoint"], *arguments)

    @contextmanager
    def serving(self, *flags):
        """Yield the URL and the id of the main process. The container shares the machine's network, hence loopback."""
        port = free_port()
        self._log.unlink(missing_ok=True)
        words = *self.config["Entrypoint"], *self.config["Cmd"], "--host=127.0.0.1", f"--port={port}", *flags
        process = Process(self.command(*words), self._log, env=self.buildah.environment)
        try:
            process.wait_until(lambda: "The web page is at" in self._log.read_text())
            main = process.pid
            while Path(f"/proc/{main}/comm").read_text().strip() != "whypod":
                [main] = children_of(main)
            yield f"http://127.0.0.1:{port}", main
            os.kill(main, signal.SIGTERM)
            eventually(lambda: not process.running)
        finally:
            status = process.stop(signal.SIGKILL)
        assert (status, "Traceback" in self._log.read_text()) == (0, False), self._log.read_text()


@pytest.fixture(scope="module")
def container(buildah, tmp_path_factory):
    """One for all tests, since without an overlay file system each is a whole copy of the image."""
    return Container(buildah, tmp_path_factory.mktemp("container"))


def test_it_is_not_root_and_has_no_build_tools(container):
    assert container.run("id", "--user").stdout == "10001\n"
    assert container.run("touch", "/opt/whypod/new").returncode == 1
    assert container.run("sh", "-c", "command -v uv || command -v pytest || ls /src").stdout == ""
    # For the manual. ARGS="-rP" shows it.
    print(container.run("sh", "-c", "du -sm /opt/whypod; ls -d /opt/whypod/lib/*/*/*.dist-info | wc -l").stdout)


def test_it_refuses_to_serve_without_authentication(container):
    result = container.whypod("serve", "--demo", "--port=0")

    assert (result.returncode, "Without authentication" in result.stderr) == (1, True)


def test_the_sample_fleet_works_with_its_pages_and_device_selectors(container):
    with container.serving("--demo") as (url, _), httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
        pages = [http.get(path, headers={"Accept": "text/html"}).text for path in ("/", "/reports", "/graphql")]
        assets = {found for page in pages for found in re.findall(r'"[./]*(static/[^"]+)"', page)}
        assert len(assets) > 4
        assert {http.get(each).status_code for each in assets} == {200}
        assert "none is free: ml/recommender holds" in http.get("/api/v1/pending?format=text").text


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_it_collects_a_control_plane_and_explains_a_wait(container, control_plane, request, tmp_path, kind):
    api, flags = control_plane.api, []
    if kind == "postgresql":
        (postgres := request.getfixturevalue("postgres")).start()
        flags = [f"--database-url={postgres.create_database()}"]
    api.create(node("shop-1", taints=["maintenance=yes:NoSchedule"]))
    api.create(pod_of(api.create(deployment("checkout")), "checkout-1"))
    control_plane.start_scheduler()
    grant(control_plane)
    kubeconfig = control_plane.kubectl("config", "view", "--flatten", f"--kubeconfig={control_plane.reader_kubeconfig}")
    (tmp_path / "kubeconfig").write_text(kubeconfig)
    container.buildah("copy", "--chmod=644", container.name, tmp_path / "kubeconfig", "/etc/kubeconfig")
    container.run("find", "/var/lib/whypod", "-mindepth", "1", "-delete")
    token = container.whypod("token", "create", "portal", "--scope=all", *flags).stdout.strip()

    with (
        container.serving("--require-tokens", "--kubeconfig=/etc/kubeconfig", "--interval=0.5", *flags) as (url, main),
        httpx.Client(base_url=f"{url}/api/v1", headers=bearer(token), trust_env=False, timeout=60) as http,
    ):
        eventually(lambda: "maintenance=yes:NoSchedule" in http.get("/explain?name=checkout&format=text").text)
        owners = {Path(f"/proc/{each}").stat().st_uid for each in (main, *children_of(main))}
        [by_assistant] = over_http(url, calling(("explain", {"name": "checkout"})), token)
        control_plane.kubectl("taint", "node", "shop-1", "maintenance-")
        eventually(lambda: http.get("/taints?key=maintenance").json()["items"][0]["endedAt"])

    assert owners == {10001}
    assert said(by_assistant).startswith("Deployment default/checkout in test")
    assert container.run("test", "-s", "/var/lib/whypod/whypod.db").returncode == (0 if kind == "sqlite" else 1)
