"""A scheduler extender that takes notes and turns every node down, so that no pod is ever placed."""

import json
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Extender(ThreadingHTTPServer):
    """As a context manager, it serves one scheduler on loopback."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.passed = defaultdict(set)
        """By pod: the nodes that got through the filters."""
        self.victims = defaultdict(dict)
        """By pod, then candidate node: the uids of the victims, and how many of them break a budget."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def config(self):
        url = f"http://127.0.0.1:{self.server_port}"
        verbs = {"filterVerb": "filter", "preemptVerb": "preempt"}
        return {"urlPrefix": url, **verbs, "nodeCacheCapable": True, "httpTimeout": "300s"}

    def handle_error(self, request, client_address):
        """Its scheduler is killed with the connection open."""

    def filter(self, pod, question):
        self.passed[pod].update(question["NodeNames"])
        return {"NodeNames": [], "FailedAndUnresolvableNodes": dict.fromkeys(question["NodeNames"], "held")}

    def preempt(self, pod, question):
        candidates = question["NodeNameToMetaVictims"]
        for node, victims in candidates.items():
            self.victims[pod][node] = ({each["UID"] for each in victims["Pods"]}, victims["NumPDBViolations"])
        return {"NodeNameToMetaVictims": candidates}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        question = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        pod = "{namespace}/{name}".format(**question["Pod"]["metadata"])
        answer = self.server.filter if self.path == "/filter" else self.server.preempt
        body = json.dumps(answer(pod, question)).encode()
        # In one write: a second would wait for the first to be acknowledged.
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
