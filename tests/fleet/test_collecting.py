import sqlite3
import threading
from contextlib import closing, contextmanager

import pytest

from tests.support.control_plane import write_kubeconfig
from tests.support.processes import free_port
from tests.support.waiting import eventually
from whypod.errors import InvalidInputError
from whypod.fleet import collecting, tenure
from whypod.settings import Settings
from whypod.store import Store
from whypod.store.collectors import Roster


@contextmanager
def collector(url, kubeconfig):
    settings, stop = Settings(kubeconfig=str(kubeconfig), cluster_name="private", interval=0.2), threading.Event()
    with Store.open(url) as store:
        thread = threading.Thread(
            target=collecting.collect_fleet, args=(store, collecting.targets_of(settings), settings, stop)
        )
        thread.start()
        try:
            yield store
        finally:
            stop.set()
            thread.join()


def test_a_collector_that_cannot_reach_its_cluster_leaves_it_to_one_that_can(control_plane, tmp_path, monkeypatch):
    monkeypatch.setattr(tenure, "GIVE_UP_SECONDS", 0.1)
    monkeypatch.setattr(collecting, "RENEWAL_SECONDS", 0.1)
    url, outside = f"sqlite:///{tmp_path}/whypod.db", tmp_path / "outside"
    outside.write_text(control_plane.kubeconfig.read_text().replace(f":{control_plane.port}", f":{free_port()}"))

    with collector(url, outside) as first:
        eventually(lambda: [record for record in first.clusters() if "refused" in (record.failure or "")])
        with collector(url, control_plane.kubeconfig) as second:
            record = eventually(lambda: (record := second.cluster("private")).as_of and record)

            assert second.collectors.wrote_last(record)
            assert not first.collectors.wrote_last(record)


def test_a_collector_stands_down_when_a_newer_release_migrates(control_plane, tmp_path, monkeypatch):
    monkeypatch.setattr(collecting, "RENEWAL_SECONDS", 0.1)

    with collector(f"sqlite:///{tmp_path}/whypod.db", control_plane.kubeconfig) as store:
        eventually(lambda: store.collectors.roster().holders)
        with closing(sqlite3.connect(tmp_path / "whypod.db", timeout=30)) as newer, newer:
            newer.execute("UPDATE alembic_version SET version_num = '9999'")

        eventually(lambda: store.collectors.roster() == Roster({}, {}))


def test_one_name_cannot_stand_for_several_clusters(control_plane, tmp_path):
    paths = [write_kubeconfig(tmp_path / name, control_plane) for name in "ab"]
    paths[1].write_text(paths[1].read_text().replace('"test"', '"other"'))

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", f"{paths[0]}:{paths[1]}")
        with pytest.raises(InvalidInputError, match="names one cluster, but 2 are chosen"):
            collecting.targets_of(Settings(all_contexts=True, cluster_name="prod"))
