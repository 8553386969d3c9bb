"""The processes of a fault test, and the comparison of their history with what was really done."""

import json
import re
import signal
from contextlib import ExitStack, closing

import psycopg
from prometheus_client.parser import text_string_to_metric_families

from tests.support import plain_http
from tests.support.ledger import BOUNDS, Ledger, by_key
from tests.support.manual import PAGES
from tests.support.objects import node
from tests.support.polling import eventually
from tests.support.processes import Process
from tests.support.service import WHYPOD, Client
from whypod.core.clock import now
from whypod.core.time import parse_time
from whypod.store.store import Store

PATIENCE = 120
INTERVAL = "--interval=1"

_CLUSTER = "query ($name: String!) { cluster(name: $name) { asOf stale staleReason } }"
_FILTER = "filter: {clusters: [$name], nodeName: $node, changesOnly: true}"
_SPANS = f"""query ($name: String!, $node: String!) {{
  taintHistory({_FILTER}) {{ items {{ mark: taint {{ key }} {" ".join(BOUNDS)} endReason }} }}
  labelHistory({_FILTER}) {{ items {{ mark: label {{ key }} {" ".join(BOUNDS)} endReason }} }}
}}"""
_GAPS = "query ($name: String!) { gaps(filter: {clusters: [$name]}) { items { startedAt endedAt reason } } }"


def documented(start):
    """The arguments of the manual's command that begins so."""
    manual = PAGES["operations.md"]
    return re.search(rf"^whypod ({start}[^#>\n]*)", manual, re.MULTILINE)[1].split()


class Rig(ExitStack):
    """One scenario's belongings. Scenarios share a control plane, and each has nodes of its own there."""

    def __init__(self, plane, folder):
        super().__init__()
        self.plane, self.folder = plane, folder

    def ledger(self, name):
        self.plane.api.create(node(name))
        return Ledger(self.plane.api, name)

    def kubeconfig(self, **contexts):
        """Each context leads to the one control plane, and may name another `server` or `user`."""
        config = {"current-context": next(iter(contexts)), "contexts": [], "clusters": [], "users": []}
        for name, given in contexts.items():
            cluster = {
                "server": given.get("server", self.plane.server),
                "certificate-authority": str(self.plane.ca_file),
            }
            config["clusters"].append({"name": name, "cluster": cluster})
            config["users"].append({"name": name, "user": given.get("user", {"token": self.plane.admin_token})})
            config["contexts"].append({"name": name, "context": {"cluster": name, "user": name}})
        path = self.folder / f"{'-'.join(contexts)}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def start(self, name, *arguments, wrapper=(), **options):
        """It does not wait, so that several can start together."""
        command = [*wrapper, WHYPOD, *map(str, arguments), "--port=0"]
        whypod = Whypod(command, self.folder / f"{name}.log", **options)
        self.callback(whypod.stop)
        return whypod

    def reader(self, url):
        """Answers from the database, in the test's own process."""
        return _Reader(self.enter_context(Store.open(url)))

    def connect(self, url):
        return self.enter_context(closing(psycopg.connect(url, autocommit=True)))


class Whypod(Process):
    @property
    def output(self):
        return self.log.read_text()

    @property
    def url(self):
        self.wait_until(self._address)
        return self._address()[1]

    def get(self, path):
        return plain_http.request("GET", self.url + path)

    def query(self, text, **variables):
        body = {"query": text, "variables": variables}
        answer = plain_http.request("POST", f"{self.url}/graphql", json=body).json()
        assert "errors" not in answer, answer["errors"]
        return answer["data"]

    def metric(self, name, **labels):
        samples = (
            each for family in text_string_to_metric_families(self.get("/metrics").text) for each in family.samples
        )
        return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())

    def says(self, text):
        eventually(lambda: text in self.output, PATIENCE)

    def terminate(self):
        assert self.stop(signal.SIGTERM) == 0, self.output
        assert "Traceback" not in self.output

    def _address(self):
        return re.search(r"(http://\S+)/(graphql|metrics)", self.output)


class _Reader(Client):
    def answer(self, text, **variables):
        self.now = now()
        return super().answer(text, **variables)


class History:
    """That of one cluster, from whatever answers GraphQL."""

    def __init__(self, source, cluster, ledger):
        self._source, self._cluster, self.ledger = source, cluster, ledger

    def status(self):
        return self._source.query(_CLUSTER, name=self._cluster)["cluster"]

    def catch_up(self):
        moment = now()

        def has_a_later_snapshot():
            status = self.status()
            assert parse_time(status["asOf"] or "2000-01-01T00:00:00Z") > moment, status

        eventually(has_a_later_snapshot, PATIENCE)

    def becomes_stale(self, reason):
        def is_stale():
            assert reason in (self.status()["staleReason"] or "")

        eventually(is_stale, PATIENCE)

    def before_the_fault(self):
        self.catch_up()
        for key in ("throughout", "until-fault"):
            self.ledger.add(key)
        eventually(lambda: all(len(spans) == 2 for spans in self.spans()), PATIENCE)

    def during_the_fault(self):
        self.ledger.add("fleeting")
        self.ledger.add("since-fault")
        self.ledger.remove("fleeting")
        self.ledger.remove("until-fault")

    def gaps(self):
        found = self._source.query(_GAPS, name=self._cluster)["gaps"]["items"]
        ended = (gap for gap in reversed(found) if gap["endedAt"])
        return [(parse_time(gap["startedAt"]), parse_time(gap["endedAt"]), gap["reason"]) for gap in ended]

    def gap_around(self, key):
        """The reason of the gap in which that stay began, if it did."""
        began = self.ledger.stays[key].added
        return next((reason for start, end, reason in self.gaps() if start <= began[1] and began[0] <= end), None)

    def spans(self):
        data = self._source.query(_SPANS, name=self._cluster, node=self.ledger.node)
        return [by_key(page["items"]) for page in data.values()]

    def compare(self):
        """No span is invented, cut or outside its bounds, and one may be missing only if it lies within a gap."""

        def agrees():
            stays, gaps = self.ledger.stays, self.gaps()
            for spans in self.spans():
                assert spans.keys() <= stays.keys()
                for key, stay in stays.items():
                    if key in spans:
                        stay.check(key, spans[key])
                    else:
                        assert stay.removed, key
                        assert any(start <= stay.added[1] and stay.removed[0] <= end for start, end, _ in gaps), key

        self.catch_up()
        eventually(agrees)
