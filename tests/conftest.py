"""Fixtures for all tests, and the guards that keep tests away from the machine's own clusters and data."""

import fcntl
import gc
import logging
import os
import tempfile
import uuid
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from pathlib import Path

import hypothesis
import pytest
import structlog

from tests.support import file_order, slow
from tests.support.browser import chromium
from tests.support.control_plane import ControlPlane
from tests.support.databases import new_sqlite_url
from tests.support.postgres import Postgres
from tests.support.programs import KUBE_VERSION
from whypod.core.gc_pause import gc_paused
from whypod.store.db.database import default_database_url
from whypod.store.store import Store

hypothesis.settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("repeatable")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "slow: needs a server or takes long, so `make test-fast` leaves it out")
    config.pluginmanager.register(slow)
    if hasattr(config, "workerinput"):
        config.pluginmanager.register(file_order)
    # The environment is isolated here as well as per test, to cover imports and fixtures of a wider scope.
    patch = pytest.MonkeyPatch()
    folder = tempfile.TemporaryDirectory(prefix="whypod-tests-")
    config.add_cleanup(folder.cleanup)
    config.add_cleanup(patch.undo)
    _isolate(patch, Path(folder.name))
    # Kubernetes' programs then take a fifth less CPU time, and the workers keep all cores busy anyway.
    patch.setenv("GOGC", "400")
    patch.setenv("GOMAXPROCS", "1")
    inherited = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    for name in ("NO_PROXY", "no_proxy"):
        patch.setenv(name, "*" if inherited == "*" else ",".join(filter(None, ["127.0.0.1,localhost", inherited])))


@pytest.hookimpl(wrapper=True)
def pytest_collection() -> Generator[None, object, object]:
    # Modules and collected tests stay to the end, so the garbage collector need never walk them.
    with gc_paused():
        result = yield
        gc.freeze()
    gc.set_threshold(50_000, 5, 20)  # With the command's own thresholds, it takes a tenth of the tests' time.
    return result


@pytest.fixture(autouse=True)
def _isolated_environment(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    # Not the `monkeypatch` fixture, which a test may undo.
    with pytest.MonkeyPatch.context() as patch:
        _isolate(patch, tmp_path_factory.getbasetemp() / "homes" / uuid.uuid4().hex)
        yield


@pytest.fixture(autouse=True)
def _logging_as_it_was() -> Iterator[None]:
    """A command points the log at its own standard error, which CliRunner then closes."""
    configuration, handlers = structlog.get_config(), logging.root.handlers[:]
    yield
    structlog.configure(**configuration)
    logging.root.handlers[:] = handlers
    logging.getLogger("whypod").setLevel(logging.NOTSET)
    logging.captureWarnings(False)


def _isolate(patch: pytest.MonkeyPatch, home: Path) -> None:
    for name in list(os.environ):
        if name.startswith(("WHYPOD_", "KUBERNETES_SERVICE_")) and not name.startswith("WHYPOD_TEST_"):
            patch.delenv(name)
    patch.setenv("WHYPOD_PROCESSES", "1")  # The default depends on the machine.
    patch.setenv("KUBECONFIG", str(home / "missing-kubeconfig"))
    for kind in ("DATA", "CONFIG", "STATE"):
        patch.setenv(f"XDG_{kind}_HOME", str(home / kind.lower()))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport() -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    _fail_skip_in_ci(report)
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report() -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    _fail_skip_in_ci(report)
    return report


def _fail_skip_in_ci(report: pytest.TestReport | pytest.CollectReport) -> None:
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI", "").lower() in ("true", "1"):
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr
        report.outcome = "failed"
        report.longrepr = f"In CI a skip is a failure. {reason}"


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    """The session's PostgreSQL server."""
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """The URL of a database with tables but no data; the test runs once for each kind."""
    if request.param == "sqlite":
        yield new_sqlite_url(tmp_path_factory.mktemp("sqlite"))
    else:
        yield from _postgresql_url(request, migrated=True)


@pytest.fixture(params=["sqlite", "postgresql"])
def empty_database_url(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """Like `database_url`, but without tables. SQLite's file does not exist yet."""
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path_factory.mktemp('sqlite') / 'whypod.db'}"
    else:
        yield from _postgresql_url(request, migrated=False)


def _postgresql_url(request: pytest.FixtureRequest, *, migrated: bool) -> Iterator[str]:
    server: Postgres = request.getfixturevalue("postgres")
    server.start()  # A test that stopped the server may have left it so.
    url = server.create_database(migrated=migrated)
    yield url
    server.start()
    server.drop_database(url)


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def module_database_url(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """Like `database_url`, but shared by a module's tests, for a history that they only read."""
    if request.param == "sqlite":
        yield new_sqlite_url(tmp_path_factory.mktemp("sqlite"))
    else:
        yield from _postgresql_url(request, migrated=True)


@pytest.fixture
def default_database() -> None:
    """Give the default SQLite database its tables, which spares the first whypod process of a test the migrations."""
    file = Path(default_database_url().removeprefix("sqlite:///"))
    file.parent.mkdir(mode=0o700, parents=True)
    new_sqlite_url(file.parent, file.name)


@pytest.fixture
def sqlite_url(tmp_path: Path) -> str:
    """The URL of a SQLite database with tables but no data."""
    return new_sqlite_url(tmp_path)


@pytest.fixture(scope="session")
def sample_fleet_url(tmp_path_factory: pytest.TempPathFactory) -> str:
    """The SQLite URL of the sample fleet, ending at `NOW`. All tests and workers share it, so none may write to it."""
    from tests.support.service import NOW
    from whypod.demo import load_sample_fleet

    base = tmp_path_factory.getbasetemp()
    folder = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    finished, unfinished = folder / "sample-fleet.db", base / "unfinished-sample-fleet.db"
    with (folder / "sample-fleet.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            with Store.open(f"sqlite:///{unfinished}") as store:
                load_sample_fleet(store, NOW)
            unfinished.rename(finished)
    return f"sqlite:///{finished}"


@pytest.fixture(scope="session")
def _shared_control_plane(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ControlPlane]:
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as plane:
        yield plane


@pytest.fixture
def control_plane(_shared_control_plane: ControlPlane) -> Iterator[ControlPlane]:
    """An empty cluster named "test", with neither scheduler nor controllers running."""
    yield _shared_control_plane
    _shared_control_plane.reset()


@pytest.fixture
def start_control_plane(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., ControlPlane]]:
    """A function that starts further clusters, which end with the test."""
    with ExitStack() as planes:

        def start(name: str = "other", version: str = KUBE_VERSION) -> ControlPlane:
            return planes.enter_context(ControlPlane(tmp_path_factory.mktemp("control-plane"), name, version))

        yield start


@pytest.fixture(scope="module")
def browser() -> Iterator[object]:
    """Headless Chromium, for `watched_page`. Playwright runs an event loop, so the module cannot use `asyncio.run`."""
    with chromium() as started:
        yield started
