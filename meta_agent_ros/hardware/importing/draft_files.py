"""The text of a drafted profile, and of the simulator's file beside it."""

from typing import Any

import yaml

from meta_agent_ros.hardware.importing.importer import Draft

_HEADING = "# Bare numbers are SI. Units such as `170 deg` or `40 Nm` may be written too.\n"
_UNFINISHED = "\n# Fill in the blanks, then move these lines into the sections above:\n"
_SIM_HEADING = """\
# What the simulator makes of this robot. Each joint is an ideal servo until you give it
# `gains: {kp: ..., ki: ..., kd: ...}`, which run in ros2_control's PID.
"""


def profile_text(draft: Draft) -> str:
    data = draft.profile.model_dump(mode="json", exclude_defaults=True)
    for name, joint in draft.profile.joints.items():
        blanks = dict.fromkeys(() if joint.mimic else joint.missing_limits())
        data["joints"][name] = {"type": joint.type} | blanks | data["joints"][name]
    text = _HEADING + _dumped({"version": 1} | data)
    if draft.unfinished:
        text += _UNFINISHED + "".join(
            f"# {line}\n" for line in _dumped(draft.unfinished).splitlines()
        )
    return text


def simulator_text(draft: Draft) -> str:
    """Of the controllers that share a joint, the first is active."""
    profile, taken, spare = draft.profile, set[str](), {}
    for name, controller in profile.controllers.items():
        if taken.isdisjoint(controller.joints):
            taken.update(controller.joints)
        else:
            spare[name] = {"active": False}
    joints = {
        name: {"position": joint.nearest(draft.start.get(name, joint.home()))}
        for name, joint in profile.limits.items()
        if not joint.mimic
    }
    return _SIM_HEADING + _dumped({"joints": joints, "controllers": spare})


def _dumped(data: Any) -> str:
    return yaml.safe_dump(data, sort_keys=False, allow_unicode=True)
