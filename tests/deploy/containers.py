"""What a container would run, as a plain process: its paths move into a folder, and its addresses to loopback."""

import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from tests.support import plain_http
from tests.support.manual import PAGES
from tests.support.processes import Process, free_port

ROOT = Path(__file__).parents[2]
_CONTAINER_PATH = re.compile(r"/(?:etc/whypod|var/run/secrets|run/secrets|var/lib)\b")


def dockerfile():
    """Its instructions, as (name, arguments)."""
    lines = (ROOT / "Dockerfile").read_text().replace("\\\n", " ").splitlines()
    return [tuple(line.split(maxsplit=1)) for line in lines if line and not line.startswith("#")]


def final_stage(instruction):
    """The words of the image's only instruction of this name."""
    steps = dockerfile()
    start = max(index for index, (name, _) in enumerate(steps) if name == "FROM")
    [arguments] = [arguments for name, arguments in steps[start:] if name == instruction]
    return shlex.split(arguments.strip("[]").replace('",', '"'))


def examples(heading, language):
    """The code blocks in one section of the manual's page."""
    page = PAGES["deployment.md"]
    section = re.search(rf"^#+ {heading}\n(.*?)^#+ ", page, re.DOTALL | re.MULTILINE)[1]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


class Container:
    """As a context manager, the image's entry point running. `addresses` maps names to the tests' own servers."""

    def __init__(self, root, arguments, variables, files, addresses):
        self._root = root
        self._ports = {port: str(free_port()) for port in final_stage("EXPOSE")}
        self._addresses = addresses
        (root / "tmp").mkdir(parents=True)
        for path, content in files.items():
            assert _CONTAINER_PATH.match(path), f"{path} would be looked for on this machine"
            file = root / path.lstrip("/")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(self._moved(content))
        given = dict(pair.split("=", 1) for pair in final_stage("ENV")) | variables
        assert given["WHYPOD_HOST"] == "0.0.0.0", "nothing outside the container could connect"
        self.environment = {name: self._moved(value) for name, value in given.items()} | {
            "WHYPOD_HOST": "127.0.0.1",
            "HOME": str(root / "tmp"),
            "WHYPOD_PROCESSES": "1",  # The default would suit this machine, and not the container's limits.
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.defpath]),
        }
        self._command = self.command([*final_stage("ENTRYPOINT"), *arguments])

    def __enter__(self):
        self.process = Process(self._command, self._root / "log", env=self.environment, cwd=self._root)
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        return self.process.stop(signal.SIGTERM)

    def command(self, words):
        ports = re.compile(rf"\b({'|'.join(self._ports)})$")
        return [ports.sub(lambda found: self._ports[found[0]], self._moved(word)) for word in words]

    def execute(self, *words):
        """As `exec` would, to the end."""
        options = {"env": self.environment, "cwd": self._root, "capture_output": True, "text": True, "timeout": 120}
        return subprocess.run(self.command(words), **options)

    def address(self, port):
        return f"127.0.0.1:{self._ports[str(port)]}"

    def request(self, method, port, path, **options):
        return plain_http.request(method, f"http://{self.address(port)}{path}", **options)

    def _moved(self, text):
        text = _CONTAINER_PATH.sub(lambda found: f"{self._root}{found[0]}", text)
        for name, address in self._addresses.items():
            text = text.replace(name, address)
        return text
