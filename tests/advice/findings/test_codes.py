import re
from pathlib import Path

from whypod.advice.workload_status import WorkloadState

ROOT = Path(__file__).parents[3]


def test_the_docs_list_exactly_the_codes_in_the_source():
    sources = [
        path
        for package in ("advice", "placement", "kube/manifests")
        for path in (ROOT / "service/whypod" / package).rglob("*.py")
        # Their codes are remedies, causes and stages, which are no findings.
        if path.name not in ("prevention.py", "code_words.py")
    ]
    finding_code = re.compile(r'(?<!cause_code=)"([A-Z]+(?:_[A-Z]+)+)"')
    in_source = {code for path in sources for code in finding_code.findall(path.read_text())}
    documented = set(re.findall(r"^\| `([A-Z_]+)`", (ROOT / "docs/using/findings.md").read_text(), re.M))
    assert in_source - set(WorkloadState) == documented
