"""The application on a loopback port in the test's own process, and what several tests ask of it."""

import socket
import threading
from contextlib import contextmanager

import uvicorn

from tests.support.service import NOW
from tests.support.waiting import eventually
from whypod.fleet import Fleet, links
from whypod.server.app import create_app
from whypod.settings import Settings


@contextmanager
def serving(store, now=NOW, **settings):
    """Yields its URL."""
    app = create_app(Fleet(store, Settings(**settings), lambda: now))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            eventually(lambda: server.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


API = links.workload("prod-eu", "Deployment", "payments", "api")
ARN = "arn:aws:eks:eu-west-1:123456789012:cluster/prod"
MANIFEST = """apiVersion: apps/v1
kind: Deployment
metadata: {name: ledger, namespace: payments}
spec:
  replicas: 2
  selector: {matchLabels: {app: ledger}}
  template:
    metadata: {labels: {app: ledger}}
    spec:
      nodeSelector: {pool: payments}
      containers: [{name: app, image: ledger}]  # für die Bücher
"""
