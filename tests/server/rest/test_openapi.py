"""schemathesis holds the service to its OpenAPI document."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.local_server import serving
from tests.support.objects import deployment, node, pod_of
from tests.support.service import NOW, put
from whypod.core.time import MINUTE
from whypod.server.rest.routes import OPERATIONS

# A schema cannot say which texts are a selector, a cursor of this list or a time within the history.
EXCLUDED_CHECK = "positive_data_acceptance"


@pytest.mark.slow
def test_schemathesis_passes(store, tmp_path):
    api = deployment("api", "payments", cpu="1")
    put(store, "lab", NOW - 60 * MINUTE, node("n"))
    put(store, "lab", NOW - MINUTE, node("n", taints=["a=b:NoSchedule"]), api, pod_of(api, "api-1"))
    with serving(store) as url:
        run = subprocess.run(
            [
                Path(sys.executable).with_name("schemathesis"),
                *("run", f"{url}/api/v1/openapi.json", "--checks=all", f"--exclude-checks={EXCLUDED_CHECK}"),
                *("--seed=1", "--max-examples=5", "--generation-database=none", "--suppress-health-check=all"),
            ],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )

    assert run.returncode == 0, run.stdout + run.stderr
    assert f"Tested: {len(OPERATIONS)}" in run.stdout
