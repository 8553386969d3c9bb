"""The real programs that the tests run. Most are fetched once from conda-forge into a cache."""

import asyncio
import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs
import pytest

KUBE_VERSION = os.environ.get("WHYPOD_TEST_KUBE_VERSION") or "1.34.3"
POSTGRES_VERSION = "18"

_CACHE = platformdirs.user_cache_path("whypod-tests")
_FETCH_TIMEOUT = 280
_failures: dict[Path, str] = {}


def kubernetes(version: str = KUBE_VERSION) -> Path:
    """The folder with etcd, kubectl and the control plane of a release. Skips the test if they cannot be had."""
    specs = [f"kubernetes-server={version}", f"kubernetes-client={version}", "etcd"]
    return _provide(_CACHE / f"kubernetes-{version}", specs)


def postgresql() -> Path:
    """The folder with PostgreSQL's programs. Skips the test if they cannot be had."""
    # Root runs the server as another user, who cannot see into root's home.
    cache = platformdirs.site_cache_path("whypod-tests") if os.geteuid() == 0 else _CACHE
    return _provide(cache / f"postgresql-{POSTGRES_VERSION}", [f"postgresql={POSTGRES_VERSION}"])


def deployment_tools() -> Path:
    """The folder with helm and docker-compose. Skips the test if they cannot be had."""
    return _provide(_CACHE / "deployment-tools", ["kubernetes-helm>=4", "docker-compose>=2.24"])


def buildah() -> Path:
    """The folder with Buildah. Skips the test if it cannot be had."""
    return _provide(_CACHE / "buildah", ["buildah>=1.43"])


def installed(name: str) -> Path:
    """A program from the system's packages, which `.ci/run` installs. Skips the test if it is not there."""
    program = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if not program:
        pytest.skip(f"There is no `{name}` on PATH. Install it with the system's package manager.")
    return Path(program)


def go_settings() -> dict[str, str]:
    """The variables of Go's runtime that are set, for a program that gets an environment of its own."""
    return {name: os.environ[name] for name in ("GOGC", "GOMAXPROCS") if name in os.environ}


def _provide(prefix: Path, specs: list[str]) -> Path:
    if not (prefix / ".complete").exists() and prefix not in _failures:
        # In a process of its own, for the umask and the timeout, and to keep rattler's threads out of the tests.
        command = [sys.executable, "-P", __file__, str(prefix), *specs]
        try:
            errors = subprocess.run(command, capture_output=True, text=True, timeout=_FETCH_TIMEOUT, umask=0o022).stderr
        except subprocess.TimeoutExpired:
            errors = f"not done after {_FETCH_TIMEOUT} s"
        if not (prefix / ".complete").exists():
            _failures[prefix] = " ".join(errors.split())[:500]
    if prefix in _failures:
        pytest.skip(f"Cannot get {', '.join(specs)} from conda-forge: {_failures[prefix]}")
    return prefix / "bin"


async def _install(prefix: Path, specs: list[str]) -> None:
    import rattler

    prefix.parent.mkdir(parents=True, exist_ok=True)
    with (prefix.parent / f"{prefix.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (prefix / ".complete").exists():
            return
        # The prefix is written into the programs, so they cannot be installed elsewhere and then moved.
        shutil.rmtree(prefix, ignore_errors=True)
        gateway = rattler.Gateway(cache_dir=prefix.parent / "index")
        records = await rattler.solve(
            ["conda-forge"], specs, gateway=gateway, virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(records, prefix, cache_dir=prefix.parent / "packages", show_progress=False)
        (prefix / ".complete").touch()


if __name__ == "__main__":
    try:
        asyncio.run(_install(Path(sys.argv[1]), sys.argv[2:]))
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {error}")
