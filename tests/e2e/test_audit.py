"""Who gets the credit for changes, against a real API server that writes its audit log and posts its webhook."""

import asyncio
import gzip
import json
import secrets
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import pytest

from tests.e2e.test_live_clusters import PATIENCE, catch_up
from tests.support.audit import FORMATS, read
from tests.support.certificates import write_certificates
from tests.support.control_plane import write_kubeconfig
from tests.support.databases import new_sqlite_url
from tests.support.kube_api import Api, ApiError
from tests.support.manual import example
from tests.support.objects import node
from tests.support.polling import eventually
from tests.support.processes import free_port
from tests.support.service import Service, run_whypod
from whypod.kube.audit import ALL_FIELDS, SAW_OLD_NODE

USERS = ("ana", "ben", "cy", "dee")
WHO = "nodeName addedBy { user realUser confirmed } removedBy { user realUser confirmed }"
HISTORY = f"""query ($cluster: String!) {{
  taintHistory(filter: {{clusters: [$cluster]}}) {{ items {{ mark: taint {{ key }} {WHO} }} }}
  labelHistory(filter: {{clusters: [$cluster], changesOnly: true}}) {{ items {{ mark: label {{ key }} {WHO} }} }}
}}"""
CORDON = "node.kubernetes.io/unschedulable"


@contextmanager
def tls_proxy(folder, port, url):
    """Terminate TLS on a port of loopback, and pass the connections on to a server."""
    files, target = [folder / name for name in ("ca.crt", "proxy.crt", "proxy.key")], urlsplit(url)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(*files[1:])
    stop = threading.Event()

    async def copy(reader, writer):
        with closing(writer):
            while data := await reader.read(1 << 16):
                writer.write(data)

    async def connect(reader, writer):
        answers, requests = await asyncio.open_connection(target.hostname, target.port)
        await asyncio.gather(copy(reader, requests), copy(answers, writer), return_exceptions=True)

    async def serve():
        with closing(await asyncio.start_server(connect, "127.0.0.1", port, ssl=context)):
            await asyncio.to_thread(stop.wait)

    thread = threading.Thread(target=asyncio.run, args=(serve(),))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def credits(service, cluster):
    """Who added and who removed each taint and label, by node and key. A question mark means unconfirmed."""

    def name(actor):
        user = actor and (f"{actor['realUser']} as {actor['user']}" if actor["realUser"] else actor["user"])
        return user and user + ("" if actor["confirmed"] else "?")

    spans = [span for page in service.query(HISTORY, cluster=cluster).values() for span in page["items"]]
    found = {
        (span["nodeName"], span["mark"]["key"]): (name(span["addedBy"]), name(span["removedBy"])) for span in spans
    }
    assert len(found) == len(spans)
    return found


def work_on_a_shared_node(api, user):
    """Change the node as others do the same, among dry runs and requests that change nothing."""
    merge = {"Content-Type": "application/merge-patch+json"}
    expected = {}
    for number in range(6):
        key = f"{user}-{number}"
        api.patch("Node", "shared", {"metadata": {"labels": {key: "yes"}}})
        api.patch("Node", "shared", {"metadata": {"labels": {"kubernetes.io/hostname": "shared"}}})
        api.request("PATCH", "/api/v1/nodes/shared?dryRun=All", {"spec": {"taints": None}}, headers=merge)
        api.patch("Node", "shared", [{"op": "remove", "path": f"/metadata/labels/{key}"}])
        expected["shared", key] = (f"{user}?", user)
    return expected


def test_every_change_is_credited_to_whoever_made_it(control_plane, tmp_path):
    plane, port, log = control_plane, free_port(), tmp_path / "audit.log"
    database = f"--database-url={new_sqlite_url(tmp_path)}"
    token = run_whypod("token", "create", "audit", "--audit=test", database, check=True).stdout.strip()
    write_certificates(*(tmp_path / name for name in ("ca.crt", "proxy.crt", "proxy.key")))
    webhook = example("audit.md", "webhook").replace("TOKEN", token)
    address = f'"https://127.0.0.1:{port}/audit/test", certificate-authority: {tmp_path}/ca.crt'
    (tmp_path / "webhook").write_text(webhook.replace('"https://whypod.example.com/audit/prod-eu"', address))
    (tmp_path / "policy").write_text(example("audit.md", "policy"))
    tokens = {user: secrets.token_hex(16) for user in USERS} | {"admin": plane.admin_token}
    (tmp_path / "users").write_text("".join(f"{each},{user},{user},system:masters\n" for user, each in tokens.items()))
    plane.start_apiserver(
        f"--token-auth-file={tmp_path}/users",
        f"--audit-policy-file={tmp_path}/policy",
        f"--audit-log-path={log}",
        f"--audit-webhook-config-file={tmp_path}/webhook",
        "--audit-webhook-batch-max-wait=200ms",
    )
    # The one API server is collected twice. The cluster `test` gets the webhook, and `files` the log.
    config = json.loads(write_kubeconfig(tmp_path / "kubeconfig", plane).read_text())
    config["contexts"].append(config["contexts"][0] | {"name": "files"})
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    plane.api.create(node("shared", taints=["old:NoSchedule"]))
    plane.start_controllers("node-lifecycle-controller", "--node-monitor-grace-period=1h")
    apis = {user: Api(plane.server, plane.ca_file, tokens[user]) for user in USERS}

    def kubectl(user, *arguments):
        plane.kubectl(f"--token={tokens[user]}", *arguments)

    def await_cordon_taint(is_there):
        eventually(lambda: (CORDON in str(plane.api.get("Node", "shared")["spec"])) == is_there)

    flags = (database, "--kubeconfig", tmp_path / "kubeconfig", "--all-contexts", "--interval=1")
    with Service(tmp_path / "whypod.log", *flags) as service, tls_proxy(tmp_path, port, service.url):
        catch_up(service, "test", "files")
        expected = {}
        with ThreadPoolExecutor(len(USERS)) as pool:
            for its_own in pool.map(work_on_a_shared_node, apis.values(), apis):
                expected |= its_own
        kubectl("ana", "taint", "node", "shared", "gpu=a:NoSchedule")
        kubectl("ben", "taint", "node", "shared", "gpu=a:NoSchedule", "--overwrite")
        kubectl("ben", "taint", "node", "shared", "gpu-", "--dry-run=server")
        kubectl("cy", "taint", "node", "shared", "gpu-", "old-", "--as=ops", "--as-group=system:masters")
        kubectl("ben", "cordon", "shared")
        await_cordon_taint(True)
        catch_up(service, "test", "files")
        kubectl("dee", "uncordon", "shared")
        await_cordon_taint(False)
        apis["ana"].create(node("brief", taints=["born:NoSchedule"]))
        replaced = apis["ben"].get("Node", "brief")
        replaced["metadata"]["labels"]["put"] = "yes"
        apis["ben"].request("PUT", "/api/v1/nodes/brief", replaced)
        apis["cy"].patch("Node", "brief", {"metadata": {"labels": {"status": "yes"}}}, subresource="status")
        append = {"op": "add", "path": "/spec/taints/-", "value": {"key": "appended", "effect": "NoSchedule"}}
        taints = len(apis["ana"].get("Node", "brief")["spec"]["taints"])
        for user, step in (("ana", append), ("ben", {"op": "remove", "path": f"/spec/taints/{taints}"})):
            apis[user].patch("Node", "brief", [step])
            with pytest.raises(ApiError):  # That a repetition fails is what confirms these two.
                apis["cy"].patch("Node", "brief", [step])
        kubectl("ana", "delete", "node", "brief", "--dry-run=server")
        kubectl("dee", "delete", "node", "brief")
        expected |= {
            ("shared", "gpu"): ("ana", "cy as ops"),
            ("shared", "old"): (None, "cy as ops"),
            ("shared", CORDON): ("ben", "dee"),
            ("brief", "born"): ("ana", "dee"),
            ("brief", "put"): ("ben", "dee"),
            ("brief", "status"): ("cy?", "dee"),
            ("brief", "appended"): ("ana", "ben"),
        }

        def webhook_has_delivered():
            assert credits(service, "test") == expected

        eventually(webhook_has_delivered, PATIENCE)
        catch_up(service, "files")
        assert credits(service, "files") == dict.fromkeys(expected, (None, None))
        (tmp_path / "audit.log.gz").write_bytes(gzip.compress(log.read_bytes()))
        with (tmp_path / "audit.log.gz").open("rb") as piped:
            result = run_whypod("import-audit", "-", log, "--cluster=files", database, stdin=piped)
        assert (result.returncode, result.stderr) == (0, "")

        def import_shows():
            assert credits(service, "files") == expected

        eventually(import_shows)
    for api in apis.values():
        api.close()

    events = [json.loads(line) for line in log.read_text().splitlines()]
    found = {
        name: [
            each._replace(received_micros=0, answered_micros=0, fields=each.fields & ALL_FIELDS)
            for each in read(export(events))[0]
        ]
        for name, export in FORMATS.items()
    }
    assert found == dict.fromkeys(FORMATS, found["log"])
    by_kubectl = [each for each in read(FORMATS["log"](events))[0] if each.client.startswith("kubectl")]
    # Ben's repetition of the taint named no field, so kubectl is rightly trusted to send only what differs.
    assert [each.user_name for each in by_kubectl if each.fields & SAW_OLD_NODE] == ["ana", "ops", "ben", "dee", "dee"]
