"""Applying fixes to a control plane."""

import json
import os
import subprocess

from tests.support.kube_api import ApiError
from tests.support.programs import go_settings


def shell(commands, folder, programs):
    """Run them as the summary prints them, with `programs` first on the PATH and the folder's own kubeconfig."""
    environment = {"PATH": f"{programs}:{os.defpath}", "HOME": str(folder), "KUBECONFIG": str(folder / "user.config")}
    environment |= {"TMPDIR": str(folder), **go_settings()}
    script = " && ".join(commands)
    done = subprocess.run(["sh", "-c", script], cwd=folder, env=environment, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, f"{script}\n{done.stderr}"
    return done.stdout


def is_accepted_in_place(api, patch):
    path = api.resource(patch.kind).path(patch.namespace, patch.name)
    headers = {"Content-Type": "application/json-patch+json"}
    try:
        api.request("PATCH", path, json.loads(patch.json_patch), headers=headers, params={"dryRun": "All"})
    except ApiError as error:
        if "field is immutable" in error.message or "Forbidden" in error.message:
            return False
        raise
    return True
