"""A route that is added later is asked here by itself, and so is every page that another one links to."""

import base64
import html
import json
import re
from itertools import count
from urllib.parse import parse_qsl, urlsplit

import pytest
from starlette.routing import Route

from tests.fleet.scope.neighbours import HOST, NOW, THEIRS, VALUE
from tests.support.objects import deployment
from whypod.server.app import create_app

MANIFEST = json.dumps(deployment("new", "shop", host_port=80, cpu="2", nodeSelector={"pool": "ports"}))
PATH_VALUES = {
    "report": ["waits", "evictions", "taints", "flapping", "idle"],
    "cluster": ["prod"],
    "name": ["team"],
    "rest": ["x"],
}
QUERIES = [
    {},
    {"format": "text"},
    {"group_by": "cluster,workload,taint"},
    {"group_by": "node,taint"},
    {"name": "api"},
    {"name": "port", "format": "text"},
    {"q": "api"},
    {"workloads": "true"},
    {"cluster": "prod-rivsl"},
    *({"cluster": "prod", "id": number} for number in range(20)),
]
COMMANDS = ["pending", "why api", "why port", "taints kept", "taints ports 1d", "whatif drain pool=victim"]
_triggers = count()


def _paths(caller):
    for route in create_app(caller.fleet).routes:
        if isinstance(route, Route):
            names = list(route.param_convertors)
            for value in PATH_VALUES[names[0]] if names else [""]:
                yield route.path_format.format(**dict.fromkeys(names, value)), route.methods or {"GET"}


def _command(text):
    trigger = base64.b64encode(f"{next(_triggers)}:user:{NOW}:signature".encode()).decode()
    return {"token": "secret", "trigger_id": trigger, "text": text}


def _responses(caller):
    links = []
    for path, methods in _paths(caller):
        if "GET" in methods:
            links += [(path, query) for query in QUERIES if "id" not in query or path == "/wait"]
        if "POST" in methods:
            yield caller.request("POST", path, content=MANIFEST)
            yield caller.request("POST", path, data={"text": MANIFEST})
            yield caller.request("POST", path, params={"cluster": "prod"}, content="drain pool=victim")
            if path.startswith("/chat/"):
                yield from (caller.request("POST", path, data=_command(text)) for text in COMMANDS)
    seen = set()
    for path, query in links:
        if (key := (path, *sorted(query.items()))) not in seen:
            seen.add(key)
            yield (response := caller.request("GET", path, params=query))
            for link in map(urlsplit, map(html.unescape, re.findall(r'href="(/[^"]*)"', response.text))):
                if "at=" not in link.query and link.path in ("/workload", "/pod", "/node", "/taints", "/cluster"):
                    links.append((link.path, dict(parse_qsl(link.query))))


def routes_that_say(words, member, scope):
    caller = member(scope, chat={"team": {"type": "mattermost", "secret": "secret", "scope": scope}})
    found = {}
    for response in _responses(caller):
        assert response.status_code < 500
        if match := re.search(f".{{,60}}({'|'.join(words)}).{{,60}}", f"{response.headers} {response.text}"):
            found[response.request.url.path] = match[0]
    return found


@pytest.mark.slow
def test_the_whole_fleet_shows_the_other_team_on_every_front_end(member):
    assert set(routes_that_say([THEIRS], member, "all")) >= {
        *("/", "/search", "/workload", "/pod", "/node", "/wait", "/waits", "/reports", "/check", "/metrics"),
        *("/api/v1/pending", "/api/v1/explain", "/api/v1/check", "/api/v1/report", "/api/v1/reports/waits.csv"),
        *("/api/v1/why", "/api/v1/what-if", "/api/v1/capacity", "/capacity", "/chat/team/command"),
    }


@pytest.mark.slow
@pytest.mark.parametrize(("scope", "words"), [("shop", [THEIRS]), ("redacted", [THEIRS, HOST, f"[= ]{VALUE}"])])
def test_a_scope_shows_nothing_beyond_itself(member, scope, words):
    assert routes_that_say(words, member, scope) == {}
