"""The text of a drafted profile."""

from typing import Any

import yaml

from meta_agent_ros.hardware.importing.importer import Draft

_HEADING = "# Bare numbers are SI. Units such as `170 deg` or `40 Nm` may be written too.\n"
_UNFINISHED = "\n# Fill in the blanks, then move these lines into the sections above:\n"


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


def _dumped(data: Any) -> str:
    return yaml.safe_dump(data, sort_keys=False, allow_unicode=True)
