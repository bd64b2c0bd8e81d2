"""What hangs on a joint that no controller commands, for when nobody publishes its state."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import mujoco
import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.joint import Joint

_GRAVITY = 9.81


class JointTree:
    def __init__(
        self, model: Any, joints: Sequence[str], coupling: Array, limits: Mapping[str, Joint]
    ) -> None:
        """The model's coordinates are `joints @ coupling`, plus offsets."""
        self._joints = list(joints)
        # (joints, bodies): which bodies each joint moves.
        self._carries = np.zeros((len(joints), model.nbody), bool)
        self._weight_shifts = np.zeros(len(joints))
        for body in range(1, model.nbody):
            link, reach = body, float(np.linalg.norm(model.body_ipos[body]))
            while link:
                if (coordinate := model.body_jntadr[link]) >= 0:
                    row = int(np.abs(coupling[:, coordinate]).argmax())
                    own, travel = limits[self._joints[row]], 2 * reach
                    if model.jnt_type[coordinate] == mujoco.mjtJoint.mjJNT_SLIDE:
                        stroke = (own.max_position or 0.0) - (own.min_position or 0.0)
                        travel = abs(coupling[row, coordinate]) * stroke
                    self._carries[row, body] = True
                    self._weight_shifts[row] += _GRAVITY * model.body_mass[body] * travel
                reach += float(np.linalg.norm(model.body_pos[link]))
                link = model.body_parentid[link]
        # [a, b]: joint a carries all that joint b moves.
        self._above = np.asarray((self._carries[:, None] >= self._carries[None]).all(axis=2))

    def placing(self, moved: Iterable[str], tool: int) -> set[str]:
        """The joints that decide where the moved ones are, and the tool if those move it."""
        chosen = np.isin(self._joints, list(moved))
        needed = np.asarray(self._above[:, chosen].any(axis=1))
        if tool and self._carries[chosen, tool].any():
            needed |= self._carries[:, tool]
        return {name for name, is_needed in zip(self._joints, needed, strict=True) if is_needed}

    def are_coupled(self, some: Sequence[int], others: Sequence[int]) -> bool:
        """One joint carries, or is, one of each. So the motion of the ones loads the others."""
        return bool((self._above[:, some].any(axis=1) & self._above[:, others].any(axis=1)).any())

    def leaves(self, tool: int) -> set[str]:
        """The joints that carry no other joint, and not the tool."""
        alone = (self._above.sum(axis=1) == 1) & ~self._carries[:, tool]
        return {name for name, is_alone in zip(self._joints, alone, strict=True) if is_alone}

    def load_doubt(self, known: Iterable[str]) -> Array:
        """For each joint, the most that the place of the others could add to gravity's load."""
        unknown = ~np.isin(self._joints, list(known))
        return np.asarray(self._above @ (self._weight_shifts * unknown))
