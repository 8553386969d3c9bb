"""Reads a manifest's text into facts, together with everything that is wrong in it."""

import dataclasses
import re
import unicodedata
from dataclasses import dataclass, field
from itertools import islice

import msgspec
from msgspec.structs import replace

from whypod.core.errors import InvalidInputError
from whypod.kube.admission import with_defaults
from whypod.kube.base import Fact, to_plain
from whypod.kube.decoding.reader import FactReader
from whypod.kube.kinds import KIND_NAME_RULE, Kind, find_kind, intended_kind, is_kind_name
from whypod.kube.manifests.api_versions import removed_version_problem
from whypod.kube.manifests.counted import CountedObject, Outline, outline_of
from whypod.kube.manifests.documents import ObjectTree, find_objects, repeated_keys, too_large
from whypod.kube.manifests.names import check_name
from whypod.kube.manifests.problems import (
    FIRST_RELEASE,
    LAST_RELEASE,
    Path,
    Problem,
    Tree,
    invalid,
    nearest,
    quoted,
    shortened,
)
from whypod.kube.manifests.schemas import SCHEMAS
from whypod.kube.manifests.validation import validate
from whypod.kube.pods import Pod
from whypod.kube.queues import QUEUE_LABEL
from whypod.kube.workloads import WORKLOAD_KINDS, Workload, WorkloadKey
from whypod.kube.yaml.values import line_of

# This only bounds the time for parsing. The limits below count just the kinds that are read.
LONGEST_TEXT = 32_000_000
MOST_OBJECTS = 300
_MOST_PROBLEMS = 200
MOST_FIELDS = 1000
# Of the objects that are read, as JSON and so with their aliases expanded.
_MOST_BYTES = 2_000_000
_KINDS_WITH_PODS = WORKLOAD_KINDS | {"Pod"}
# The queues, gangs and device claims that a text's workloads may name. They are read as the collector reads them.
_UNVALIDATED_KINDS = frozenset(
    {
        *("LocalQueue", "ClusterQueue", "ResourceFlavor", "Cohort"),
        *("VolcanoPodGroup", "CoschedulingPodGroup", "KaiPodGroup", "NativePodGroup", "NativeWorkload"),
        *("DeviceClass", "ResourceClaim", "ResourceClaimTemplate"),
    }
)
_KEPT_METADATA = ("labels", "annotations")


@dataclass(frozen=True, eq=False)
class ManifestObject:
    """One object of a manifest, of a kind that affects placement."""

    kind: str
    namespace: str
    name: str
    line: int
    fact: Fact | None
    """The decoded object. None if the API server of every release would refuse it."""
    problems: tuple[Problem, ...]
    template_from: WorkloadKey | None = None
    """The workload that a Rollout takes its pod template from."""

    @property
    def makes_pods(self) -> bool:
        return self.kind in _KINDS_WITH_PODS

    def __str__(self) -> str:
        return f"{self.kind} {self.name}".rstrip()


@dataclass(frozen=True, eq=False)
class Manifest:
    objects: list[ManifestObject] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    """The mistakes of all the objects, and of the text around them."""
    counted: list[CountedObject] = field(default_factory=list)
    """The objects of every kind, as far as quotas count them."""


def read_manifest(text: str, namespace: str = "default") -> Manifest:
    """Read and validate a text. `namespace` is the default. Mistakes in the text are returned as problems."""
    if problem := next(check_name(namespace, (), dots=False), None):
        raise InvalidInputError(f"namespace: {problem.message}")
    if len(text) > LONGEST_TEXT:
        return Manifest(problems=[too_large(f"The text has more than {LONGEST_TEXT:,} characters", 1)])
    manifest, size = Manifest(), 0
    for found in find_objects(text):
        if isinstance(found, ObjectTree) and (outline := outline_of(found.tree)):
            manifest.counted.append(CountedObject(outline, outline.metadata.namespace or namespace, found.line))
        if isinstance(found, Problem):
            manifest.problems.append(found)
        elif kind := _kind_of(found.tree):
            size += len(msgspec.json.encode(found.tree))
            if size > _MOST_BYTES or len(manifest.objects) == MOST_OBJECTS:
                manifest.problems.append(too_large("The text has too many objects, or too large ones", found.line))
                break
            parsed = _read(kind, found, namespace)
            manifest.problems.extend(problem for problem in parsed.problems if problem.is_mistake)
            if _field_count(to_plain(parsed.fact)) <= MOST_FIELDS:
                manifest.objects.append(parsed)
            else:
                message = f"{parsed} has more than {MOST_FIELDS:,} fields that bear on placement, and was passed over."
                manifest.problems.append(Problem("TEXT_TOO_LARGE", message, line=found.line))
        elif problem := _problem_of_skipped(found.tree):
            manifest.problems.append(dataclasses.replace(problem, line=_line(found, problem.path)))
        if len(manifest.problems) >= _MOST_PROBLEMS:
            manifest.problems.append(too_large("The text has too many mistakes", found.line))
            break
    return manifest


def without_skipped_documents(text: str) -> str:
    """Cut the documents of skipped kinds down to what quotas count. The other lines keep their numbers."""
    return "".join(map(_outlined, re.split(r"^(?=---(?:\s|$))", text, flags=re.M)))


def _outlined(document: str) -> str:
    outlines: list[Outline] = []
    for found in find_objects(document):
        if isinstance(found, Problem) or _kind_of(found.tree) or _problem_of_skipped(found.tree):
            return document
        outlines += filter(None, [outline_of(found.tree)])
    marker = "---\n" if document.startswith("---") else ""
    short = marker + (msgspec.json.encode({"kind": "List", "items": outlines}).decode() if outlines else "")
    blank_lines = document.count("\n") - marker.count("\n")
    return short + "\n" * blank_lines if blank_lines > 0 else document


def _problem_of_skipped(tree: Tree) -> Problem | None:
    """What is wrong with the kind or the API version of an object that is not read, or that its pods are left out."""
    kind = tree["kind"]
    if not is_kind_name(kind):
        return invalid(("kind",), f"{quoted(kind)} cannot be a kind. {KIND_NAME_RULE}.")
    removed = removed_version_problem(str(tree.get("apiVersion")), kind)
    if removed is None and _has_pod_spec(tree.get("spec")):
        message = "whypod does not know which pods this kind makes, so they were not checked."
        return Problem("KIND_SKIPPED", message, ("kind",), LAST_RELEASE, is_error=False, subject=kind)
    return removed and dataclasses.replace(removed, subject=kind)


def _has_pod_spec(value: object) -> bool:
    if isinstance(value, dict):
        return isinstance(value.get("containers"), list) or any(map(_has_pod_spec, value.values()))
    return isinstance(value, list) and any(map(_has_pod_spec, value))


def _field_count(value: object) -> int:
    """Count the fields at all depths. A list of plain values counts as one."""
    if isinstance(value, dict):
        return sum(1 + _field_count(item) for item in value.values()) or 1
    return sum(map(_field_count, value)) if isinstance(value, list) else 0


def _kind_of(tree: Tree) -> Kind | None:
    """The kind of an object, even if it is misspelt, which validation then reports."""
    name, api_version = (
        unicodedata.normalize("NFKC", str(tree.get(key) or "")).strip() for key in ("kind", "apiVersion")
    )
    kind = find_kind(api_version, name) or intended_kind(
        api_version, nearest(name, _KINDS_WITH_PODS, most_edits=1) or name
    )
    return kind if kind and (kind.name in SCHEMAS or kind.name in _UNVALIDATED_KINDS) else None


def _read(kind: Kind, found: ObjectTree, default_namespace: str) -> ManifestObject:
    if kind.name in _UNVALIDATED_KINDS:
        return _read_unvalidated(kind, found, default_namespace)
    tree, problems = validate(kind, found.tree)
    problems.extend(islice(repeated_keys(found.tree), _MOST_PROBLEMS))
    if tree["kind"] != kind.name:
        problems.append(invalid(("kind",), f"There is no kind {quoted(tree['kind'])}. Write kind: {kind.name}."))
    metadata = tree.get("metadata", {})
    name = metadata.get("name") or metadata.get("generateName", "")
    namespace = (metadata.get("namespace") or default_namespace) if kind.namespaced else ""
    fact = None
    if not any((each.refused_since, each.refused_before) == (FIRST_RELEASE, LAST_RELEASE) for each in problems):
        try:
            fact = _new_fact(kind, tree, namespace, name)
        except InvalidInputError as error:
            problems.append(invalid((), f"The object cannot be read: {error}."))
    subject = f"{kind.name} {shortened(name)}".rstrip()
    located = (dataclasses.replace(each, line=_line(found, each.path), subject=subject) for each in problems)
    reference = tree.get("spec", {}).get("workloadRef", {}) if kind.name == "Rollout" else {}
    source = WorkloadKey(reference.get("kind", ""), namespace, reference.get("name", "")) if reference else None
    return ManifestObject(kind.name, namespace, name, found.line, fact, tuple(located), source)


def _read_unvalidated(kind: Kind, found: ObjectTree, default_namespace: str) -> ManifestObject:
    outline = outline_of(found.tree)
    name, namespace = (outline.metadata.name, outline.metadata.namespace) if outline else ("", "")
    namespace = (namespace or default_namespace) if kind.namespaced else ""
    try:
        fact = _new_fact(kind, found.tree | {"metadata": {}}, namespace, name)
    except InvalidInputError as error:
        problem = invalid((), f"The {kind.api_kind} cannot be read: {error}.")
        located = dataclasses.replace(problem, line=found.line)
        return ManifestObject(kind.name, namespace, name, found.line, None, (located,))
    return ManifestObject(kind.name, namespace, name, found.line, fact, ())


def _line(found: ObjectTree, path: Path) -> int:
    return line_of(found.tree, path) or found.line


def _new_fact(kind: Kind, tree: Tree, namespace: str, name: str) -> Fact | None:
    """Decode an object as if it were about to be created, without the status and metadata that a cluster adds."""
    metadata = {key: value for key, value in tree.get("metadata", {}).items() if key in _KEPT_METADATA}
    metadata |= {"name": name, "namespace": namespace, "uid": f"written {kind.name} {namespace}/{name}"}
    fact = FactReader().convert(kind.name, tree | {"metadata": metadata, "status": None})
    if isinstance(fact, Pod):
        return replace(fact, spec=replace(fact.spec, node_name=fact.node_name), node_name="")
    if isinstance(fact, Workload) and kind.name in ("Job", "CronJob"):
        job = tree["spec"].get("jobTemplate", tree)
        spec, queue = job.get("spec", {}), job.get("metadata", {}).get("labels", {}).get(QUEUE_LABEL)
        replicas = min(spec.get("parallelism", 1), spec.get("completions", 2**31))
        fact = replace(fact, replicas=replicas, labels=fact.labels | ({QUEUE_LABEL: queue} if queue else {}))
    return fact and with_defaults(fact)
