"""What kube-scheduler and its plugins write apart from the list of reasons: errors after a node was chosen."""

from whypod.advice.messages.speakers.vocabulary import Speaker, Step, Vocabulary, filler, says

_CLAIM_EVENTS = "The provisioner's error is in the claim's events: kubectl describe pvc"
_GANG = "See the PodGroup's minMember, and why its other pods wait: kubectl describe podgroup"

SCHEDULER = Vocabulary(
    speaker=Speaker.SCHEDULER,
    step=Step.SCHEDULING,
    source="scheduler",
    counts="node",
    successes=says("Successfully assigned {pod} to {node}", "The pod was placed on node {node}."),
    openings=[
        *says(
            ['running Reserve plugin "{name}":', 'error while running "{name}" reserve plugin for pod "{pod}":'],
            "A node fitted, but the plugin {name} could not reserve what the pod needs there.",
        ),
        *says(
            ['running PreBind plugin "{name}":', 'error while running "{name}" prebind plugin for pod "{pod}":'],
            "A node fitted, but the plugin {name} could not prepare the pod's binding to it.",
        ),
        *says('running Bind plugin "{name}":', "A node fitted, but the pod could not be bound to it."),
        *says('running Permit plugin "{name}":', "A node fitted, but the plugin {name} did not permit the binding."),
        *says(
            ["binding volumes: timed out waiting for the condition", "binding volumes: context deadline exceeded"],
            "A volume was not provisioned or bound in time, which is 10 minutes by default.",
            f"Check that the StorageClass's provisioner runs. {_CLAIM_EVENTS}",
        ),
        *says(
            'provisioning failed for PVC "{claim}"',
            "The provisioner could not create the volume of claim {claim} for that node.",
            f"{_CLAIM_EVENTS} {{claim}}",
        ),
        *says(
            "rejected due to timeout after waiting {amount} at plugin {name}",
            "The plugin {name} held the pod for {amount} and gave up, as when the rest of its gang finds no room.",
            _GANG,
        ),
        *says(
            ["device binding timeout: {rest}", "device binding timeout", "claim {claim} binding timeout"],
            "A device that was allocated did not become ready in time, so the pod is scheduled again.",
            "See the devices' conditions, and the driver's controller: kubectl describe resourceclaims",
        ),
        *says(
            ["device binding failed: claim={claim}, {rest}", "claim {claim} binding failed: {rest}"],
            "The driver could not make a device of claim {claim} ready ({rest}), so the pod is scheduled again.",
            "Correct what that error names. The log of the driver's controller has more.",
        ),
        *says(
            "waiting for binding conditions for device on node {node}",
            "The pod has its devices on node {node}, and waits for the driver to make them ready.",
            "If that lasts, see the devices' conditions: kubectl describe resourceclaims",
        ),
        *says(
            "Preempted by {detail} on node {node}",
            "The pod was evicted from node {node} for one of higher priority.",
            "Look at its replacement. If this keeps happening, add capacity or raise its priority.",
        ),
    ],
    details=[
        *filler(
            "binding volumes:",
            "binding rejected:",
            "Unable to schedule pod; no fit; waiting",
            "Error scheduling pod; retrying",
            "Plugin failed",
            'running PreFilter plugin "{name}":',
            'running PreEnqueue plugin "{name}":',
            'running "{name}" filter plugin:',
            'running "{name}" filter plugin for pod "{pod}":',
        ),
        *says(
            "PodGroup {name} gets rejected due to Pod {pod} is unschedulable even after PostFilter",
            "The whole PodGroup {name} waits, since its pod {pod} fits no node.",
            _GANG,
        ),
        *says(
            'pv "{volume}" node affinity doesn\'t match node "{node}": {rest}',
            "The new volume {volume} cannot be reached from node {node}, which was chosen for the pod.",
            "Compare the volume's node affinity with the node's topology labels: kubectl describe pv {volume}",
        ),
        *says(
            'Operation cannot be fulfilled on {kind} "{name}": the object has been modified; {rest}',
            "Something else changed {name} at the same moment.",
            "One such conflict is harmless. If it repeats, find the controller that keeps writing to it.",
        ),
        *says(
            'Operation cannot be fulfilled on {kind} "{name}": pod {pod} is already assigned to node "{node}"',
            "The pod already has node {node}.",
            "This is harmless once. If it repeats, check that only one scheduler of this name is the leader.",
        ),
        *says(
            'failed to check provisioning pvc: could not find {kind} "{claim}"',
            "The claim {claim} was deleted while its volume was being provisioned.",
            "Create the claim again, and find what deleted it.",
        ),
        *says(
            ["pod does not exist any more: {rest}", 'pods "{pod}" not found', 'pod "{pod}" not found'],
            "The pod was deleted meanwhile.",
            "Look at its replacement.",
        ),
        *says("resource gap: {rest}", "The cluster lacks room for the PodGroup's minResources: {rest}.", _GANG),
    ],
)
