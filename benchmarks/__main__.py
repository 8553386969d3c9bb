"""The command behind `make benchmark`."""

import tempfile
from pathlib import Path

import click
import platformdirs

from benchmarks import machine, table
from benchmarks.cluster.shapes import SIZES
from benchmarks.parts import engine, requests
from benchmarks.run import Run, say

PARTS = {"files": Run.database, "engine": engine.measure, "requests": requests.measure}
_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--size", "sizes", multiple=True, default=["small", "large"], type=click.Choice(list(SIZES)))
@click.option("--databases", type=_FOLDER)
def main(parts, sizes, databases):
    cache = platformdirs.user_cache_path("whypod-benchmarks")
    runs = []
    for name in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            runs.append(Run(SIZES[name], 1, cache, Path(scratch), databases))
            for part in parts:
                say(f"{part} at {name}")
                PARTS[part](runs[-1])
    print(table.markdown(table.rows(runs[-1].figures, runs[0].figures if runs[1:] else {}, runs[0].size.nodes)))
    print(machine.describe())


main()
