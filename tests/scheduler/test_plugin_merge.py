"""Which plugins a profile runs, against the lists that the real scheduler logs as it starts."""

import json

from tests.scheduler.generator.profiles import under_profiles
from tests.support.objects import node
from tests.support.polling import eventually
from tests.support.schedulers import configured
from whypod.placement.filters import Rule
from whypod.placement.plugins import prefilter_order
from whypod.placement.scores import PLUGINS, scorers_of

FILTERS = {rule.value: 1 for rule in Rule}


def test_order_and_weights(control_plane):
    configs = [under_profiles(seed, [node("a"), node("b")])[0] for seed in range(8)]
    profiles = (each for config in configs for each in config["profiles"])
    config = configs[0] | {"profiles": [each | {"schedulerName": f"p{n}"} for n, each in enumerate(profiles)]}
    config |= {"extenders": [], "clientConnection": {"kubeconfig": str(control_plane.kubeconfig)}}
    (file := control_plane.folder / "scheduler.json").write_text(json.dumps(config))
    control_plane.start_scheduler(f"--config={file}", "--logging-format=json", "-v=2", "--secure-port=0")

    def logged():
        lines = control_plane.log("scheduler").read_text().split("\n")[:-1]
        found = [json.loads(line)["Plugins"] for line in lines if "starts to work with those plugins" in line]
        return len(found) == len(config["profiles"]) and found

    lists = eventually(logged)

    def running(plugins, point):
        return {each["Name"]: each["Weight"] for each in plugins[point]["Enabled"] or ()}

    def in_release(names, point):
        """Without the plugins that are whypod's or the scheduler's alone, or that do not extend this point."""
        return [name for name in names if name in FILTERS and any(name in running(each, point) for each in lists)]

    for profile, real in zip(configured(config).profiles, lists, strict=True):
        ours = {
            "Filter": profile.plugins_at("filter", FILTERS),
            "PreFilter": [r.value for r in prefilter_order(profile)],
        }
        for point, names in ours.items():
            assert in_release(names, point) == in_release(running(real, point), point), profile
        weights = {name: weight for name, weight in running(real, "Score").items() if name in PLUGINS}
        # DynamicResources scores from 1.35.
        scorers = {name: weight for name, (weight, _) in scorers_of(profile).items() if name != "DynamicResources"}
        assert scorers == weights, profile
