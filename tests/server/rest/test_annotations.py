from urllib.parse import urlsplit

from tests.ingest.recorder.watching import MAINTENANCE, Watched, at, web
from tests.support.manual import example
from tests.support.service import NOW, Client
from whypod.core.time import DAY
from whypod.store.store import Store


def test_taints_gaps_and_a_cut_are_flat_rows(sqlite_url):
    with Store.open(sqlite_url) as store, store.writer("<b>prod", interval=30_000) as writer:
        cluster = Watched(store, writer, "<b>prod")
        cluster.begin(web("web-1"), web("web-2"))
        cluster.put(10, web("web-1", MAINTENANCE))
        cluster.put(20, web("web-1"))
        cluster.put(25, web("web-2", MAINTENANCE))
        cluster.commit(30)
        cluster.return_from_outage(600, web("web-1"), web("web-2", MAINTENANCE))

        def rows(**parameters):
            parameters |= {"since": at(0), "until": at(600)}
            return Client(store, at(600)).request("GET", "/api/v1/annotations", params=parameters).json()["items"]

        standing, ended, gap = rows()
        assert [(row["time"], row["timeEnd"]) for row in (standing, ended, gap)] == [
            (at(25), at(600)),
            (at(10), at(20)),
            (at(30), at(600)),
        ]
        assert (ended["title"], ended["text"]) == (MAINTENANCE, f"{MAINTENANCE} on web-1 in &lt;b&gt;prod.")
        assert ended["tags"] == "taint,<b>prod,web,maintenance,NoSchedule"
        assert [row["tags"].split(",")[0] for row in rows(first=1)] == ["taint", "gap", "more"]


def test_the_manuals_address_works_as_grafana_fills_it_in(sample_fleet_url):
    address = example("alerts.md", "grafana").strip().replace("${__from}", str(NOW - DAY)).replace("${__to}", str(NOW))
    with Store.open(sample_fleet_url) as store:
        rows = Client(store).request("GET", "{0.path}?{0.query}".format(urlsplit(address))).json()["items"]

    assert "dedicated=payments:NoSchedule" in {row["title"] for row in rows}
