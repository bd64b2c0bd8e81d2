"""Inputs for the real controllers, and their replay through our simulated ones.

benchmarks.controller.record records what the real ones read and wrote in each cycle.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from meta_agent_ros.guard.loop_limits import loop_limits
from meta_agent_ros.hardware.control.guarded import GuardedModel, GuardedStep
from meta_agent_ros.hardware.motion.trajectory import Trajectory, Waypoint
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.sim.arm import Arm
from meta_agent_ros.sim.controllers import Controllers
from meta_agent_ros.sim.settings import SimSettings

from support.control_arm import (
    HOME,
    JOINTS,
    described,
    each_joint,
    guarded,
    with_continuous_waist,
    with_pid_controller,
)

FOLDER = Path(__file__).parents[1] / "sim" / "recordings"
CYCLES = 600
STILL = [0.0] * 3


class Case(NamedTuple):
    interface: str
    parameters: dict
    # By cycle: (trajectory, how far its stamp is ahead), a speed scaling, or what a guard sends.
    inputs: dict
    kind: str = "trajectory"
    waist_at: float | None = None  # which makes it a continuous joint

    def described(self, folder):
        profile, settings = described(self.interface, bits=20, parameters=self.parameters)
        if self.waist_at is not None:
            with_continuous_waist(profile, settings, folder, self.waist_at)
        if self.kind == "pid":
            with_pid_controller(profile, settings)
        if self.kind == "forward":
            profile["controllers"]["arm"] |= {"kind": self.interface, "topic": "arm/commands"}
            settings["controllers"]["arm"]["parameters"] = {}
        profile["controllers"]["arm"]["unprotected"] = True
        if self.kind == "guarded":
            profile, settings = guarded(self.interface, bits=20)
            profile["joints"]["waist"] |= {"max_position": 0.15, "max_velocity": 0.7}
            settings["controllers"]["arm"] = {}
        settings["controllers"]["arm"]["active"] = False
        return profile, settings


def at(offset):
    return [position + offset for position in HOME]


def path(*points, joints=JOINTS, stamp=0.0):
    return Trajectory.from_points(joints, [Waypoint(*point) for point in points]), stamp


SPLINES = {
    100: path((0.3, at(0.0), STILL)),
    200: path((0.4, at(0.15), [0.5] * 3, [1.0] * 3), (0.8, at(0.3), STILL, STILL)),
    350: path((0.2, at(0.1), STILL), (0.3, at(0.11))),
    520: path((0.0, at(0.1), STILL), (0.1, at(0.11), STILL)),
}
STAMPS = {
    100: path((0.2, at(0.05), STILL), stamp=0.1),
    200: path((0.0, at(0.02), [0.2] * 3), (0.3, at(0.1), STILL), stamp=-0.02),
    300: path((0.1, at(0.0), STILL), stamp=-0.5),
    400: path((0.2, at(0.1), [0.3] * 3)),
    450: path((0.2, [1.1], [0.0]), joints=["elbow"]),
}
EFFORTS = {
    100: path(
        (0.2, at(0.02), STILL, STILL, [1, -3, 0.5]), (0.4, at(0.05), STILL, STILL, [0, -6, 1])
    ),
    400: path((0.3, at(0.0), STILL)),
}
SCALING = {100: path((0.8, at(0.3), STILL)), 200: 0.3, 280: 0.0, 330: 0.7}
SCALING |= {400: path((0.2, at(0.2), STILL)), 480: 1.0}
STEPS = {100: at(0.004), 101: at(0.008), 250: at(0.02), 400: at(-0.01)}
FROM_DESIRED = {"interpolate_from_desired_state": True}
CLAMPS = each_joint(u_clamp_max=6.0, u_clamp_min=-11.0, i_clamp_max=4.0, i_clamp_min=-9.5)


def coupled_model():
    inertia = np.array([[0.5, 0.0, 0.0], [0.0, 0.8, 0.15], [0.0, 0.15, 0.2]])
    loads = np.array([[0.0, -8.0, -1.0], [0.1, 0.2, -0.1]])
    return GuardedModel(np.array(HOME), *loads, -4 * inertia, inertia, np.linalg.inv(inertia))


def guarded_inputs(interface):
    """A stream with late, early and lost steps that ceases; then a wild commander and a stop."""
    inputs, gains = {}, np.array([-1.0, 2.0, 3.0])
    for index, late in enumerate([0, 0, 2, 0, 4, 0, 0, None, None, 0, 6, 2, 0, -2, -4, 0, 0, 0]):
        time = index * 0.01
        values = {
            "position": HOME + gains * time**2 / 2,
            "velocity": gains * time,
            "effort": np.array([0.0, -8.0, -1.0]) + gains * time * 10,
        }[interface]
        if late is not None:
            rows = values.tolist(), (gains * time).tolist()
            inputs[60 + 5 * index + late] = GuardedStep(50 + time, 0.01, *rows, 3 * time / 5.6)
    far = {"position": [3.0, -0.4, 0.9], "velocity": [3.0, 0.5, -1.0], "effort": [90.0, -8.0, -3.0]}
    inputs[190] = GuardedStep(50.26, 0.01, [0.1, 0.1, 0.1], STILL, 0.0)
    inputs |= dict.fromkeys([210, 340, 400, 450, 490, 560], far[interface])
    if interface == "effort":
        inputs |= dict.fromkeys([101, 121, 141, 301, 411], coupled_model())
    return inputs | {430: [0.0, np.nan, 0.0], 470: True, 540: False}


CASES = {
    "effort": Case("effort", {}, SPLINES),
    "effort_from_desired": Case("effort", FROM_DESIRED, SPLINES),
    "effort_feed_forward": Case("effort", each_joint(ff_velocity_scale=0.5), EFFORTS),
    "effort_feed_forward_from_desired": Case("effort", FROM_DESIRED, EFFORTS),
    "effort_i_clamp": Case("effort", each_joint(i_clamp=1.0, error_deadband=0.002), SPLINES),
    **{
        f"effort_{strategy}": Case(
            "effort", CLAMPS | each_joint(antiwindup_strategy=strategy), SPLINES
        )
        for strategy in ("legacy", "none", "conditional_integration", "back_calculation")
    },
    "velocity": Case("velocity", {}, SPLINES),
    "velocity_feed_forward": Case(
        "velocity", each_joint(ff_velocity_scale=1.0, i=20.0, d=0.1) | FROM_DESIRED, SPLINES
    ),
    "velocity_path_tolerance": Case("velocity", {"constraints.elbow.trajectory": 0.02}, SPLINES),
    "velocity_goal_tolerance": Case(
        "velocity",
        {"constraints.elbow.goal": 0.001, "constraints.goal_time": 0.051},
        {100: path((0.3, at(0.1), STILL))},
    ),
    "position": Case("position", {}, SPLINES),
    "position_no_velocity_state": Case("position", {"state_interfaces": ["position"]}, SPLINES),
    "position_no_interpolation": Case("position", {"interpolation_method": "none"}, SPLINES),
    "position_stamps": Case("position", {"allow_partial_joints_goal": True}, STAMPS),
    "position_stamps_from_desired": Case("position", FROM_DESIRED, STAMPS),
    "position_speed_scaling": Case("position", {}, SCALING),
    "position_speed_scaling_from_desired": Case("position", FROM_DESIRED, SCALING),
    "position_continuous": Case("position", {}, {100: path((0.5, HOME, STILL))}, waist_at=6.0),
    "effort_continuous": Case("effort", {}, {100: path((0.5, HOME, STILL))}, waist_at=6.0),
    "pid": Case("effort", {}, STEPS, "pid"),
    "pid_clamps": Case("effort", CLAMPS, STEPS, "pid"),
    "pid_feed_forward": Case(
        "velocity", each_joint(feedforward_gain=0.1) | {"enable_feedforward": True}, STEPS, "pid"
    ),
    "forward": Case("position", {}, {0: at(0), 300: [0.0, np.nan, 0.0]} | STEPS, "forward"),
    **{
        f"guarded_{interface}": Case(interface, {}, guarded_inputs(interface), "guarded")
        for interface in ("position", "velocity", "effort")
    },
}


def replay(name, folder):
    """What the real controller wrote and what ours does, as (cycles, 3 interfaces, joints)."""
    case, recording = CASES[name], np.load(FOLDER / f"{name}.npz")
    profile, settings = case.described(folder)
    profile, settings = (
        HardwareProfile.model_validate(profile),
        SimSettings.model_validate(settings),
    )
    controllers = Controllers(profile, Arm(profile, profile.urdf, settings), settings)
    controller, written = controllers.loaded["arm"], []
    controllers.set_active("arm", True)
    controller.hold(recording["held"])
    if case.kind == "guarded":
        controller.take_limits(loop_limits(profile))
        controller.load = recording["load"]
    for cycle, measured in enumerate(recording["measured"]):
        match case.inputs.get(cycle):
            case bool(latched):
                controller.latched = latched
            case GuardedModel() as model:
                controller.new_model = model
            case GuardedStep() as step:
                controllers.take_step("arm", step)
            case float(factor):
                controllers.scale_speed("arm", factor)
            case list(row):
                controllers.command("arm", row)
            case (trajectory, stamp):
                controllers.follow("arm", trajectory, stamp)
        controller.update(measured, controllers.period)
        written.append(controller.commands[[0, 1, 3]])
    return recording["commands"], np.array(written)


def largest_gap(real, ours):
    """Infinite if one wrote to an interface that the other left alone."""
    same_interfaces = (np.isnan(real) == np.isnan(ours)).all()
    return float(np.nanmax(np.abs(real - ours))) if same_interfaces else np.inf
