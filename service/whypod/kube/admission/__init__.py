"""What the API server does to an object when it is created. A live object has been through this already."""

from whypod.kube.admission.chain import admit_claim, admit_pod
from whypod.kube.admission.classes import find_priority_class
from whypod.kube.admission.defaults import with_defaults
from whypod.kube.admission.refusal import AdmissionRefusedError

__all__ = ["AdmissionRefusedError", "admit_claim", "admit_pod", "find_priority_class", "with_defaults"]
