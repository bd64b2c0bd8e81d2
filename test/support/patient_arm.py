"""bench_arm with timeouts that outlast the stalls of a loaded machine."""

import json
import shutil

from meta_agent_ros.hardware.profile import find_profile, load_profile


def patient_graph(folder, more_controllers=None, **options):
    from support.ros_graph import running_graph

    profile = load_profile("bench_arm").model_dump(mode="json", exclude_defaults=True)
    profile["safety"] |= {"state_timeout": 4, "commander_timeout": 4, "latency": 0.2}
    profile["safety"]["command_timeout"] = 2
    profile["controllers"] |= more_controllers or {}
    profile["sensors"]["elbow_motor"]["timeout"] = 4
    (folder / "arm.yaml").write_text(json.dumps(profile))
    shutil.copy(find_profile("bench_arm").with_suffix(".sim.yaml"), folder / "arm.sim.yaml")
    return running_graph(folder, folder / "arm.yaml", **options)
