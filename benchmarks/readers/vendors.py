"""Imports every controller file under a folder of vendors' repositories, and counts the outcomes.

Usage: python -m benchmarks.readers.vendors FOLDER
Each file is read on its own. The robot is taken to have the joints that its controllers name.
"""

import re
import sys
from collections import Counter
from pathlib import Path

from meta_agent_ros.hardware.importing.controller_files import draft_controllers
from meta_agent_ros.hardware.importing.parameter_files import find_controllers, load_parameters
from meta_agent_ros.hardware.profile import HardwareProfile

STANDARD = re.compile(
    r"JointTrajectoryController|ForwardCommandController|JointGroup\w+Controller|PidController"
    r"|GripperActionController|(Diff|Mecanum|OmniWheel)DriveController|(Steering|Tricycle)Controller"
)


class AnyJoint:
    def __contains__(self, name):
        return "/" not in name


if __name__ == "__main__":
    totals, causes = Counter(), Counter()
    for repository in sorted(path for path in Path(sys.argv[1]).iterdir() if path.is_dir()):
        counts = Counter()
        for path in sorted(repository.rglob("*.yaml")):
            text = path.read_text(errors="replace")
            if "ros__parameters" not in text or not re.search(r"type: *\S+/\w+Controller", text):
                continue
            counts["files"] += 1
            for found in find_controllers(*load_parameters(path, {"name": "arm"})):
                if "Broadcaster" in found.plugin:
                    continue
                draft = draft_controllers([found], AnyJoint())
                if controllers := draft.sections["controllers"]:
                    joints = {j: {} for c in controllers.values() for j in c.get("joints", ())}
                    HardwareProfile(name="robot", joints=joints, **draft.sections)
                    counts["imported"] += 1
                elif STANDARD.search(found.plugin):
                    counts["standard, with a warning"] += 1
                    causes[draft.warnings[0].partition(": ")[2]] += 1
                else:
                    counts["the vendor's own, with a warning"] += 1
        totals += counts
        print(repository.name, dict(counts))
    print("all", dict(totals))
    for cause, count in causes.most_common():
        print(count, cause)
