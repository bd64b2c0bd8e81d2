"""Forty incidents with their true causes, and runs in which nothing is wrong.

The rules were developed on the first twenty. The `held_out` twenty were written before the rules,
and first run after them. A case is right if the first cause has its kind, and names its culprit.
"""

import math
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from rcl_interfaces.srv import SetParameters
from rclpy.action import ActionClient
from rclpy.parameter import Parameter
from rclpy.time import Time
from std_msgs.msg import Bool

from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.ros.client.session import call_service
from meta_agent_ros.ros.convert import trajectory_message

from benchmarks.diagnosis.incident_rig import arm, base
from support.control_arm import HOME, JOINTS, SLUGGISH, described, guarded, switch
from support.ros_graph import eventually


@dataclass(frozen=True)
class Case:
    plant: Callable
    kind: str  # empty if nothing is wrong
    culprit: str = ""
    robot: Callable = arm
    bench: bool = False
    sim_time: bool = False
    held_out: bool = False


CASES: dict[str, Case] = {}


def case(*truth, **options):
    def register(plant):
        CASES[plant.__name__] = Case(plant, *truth, **options)

    return register


def held_out(*truth, **options):
    return case(*truth, held_out=True, **options)


REAL = {"bench": True, "sim_time": True}


@case("estop_pressed")
def button_pressed(rig):
    rig.move()
    rig.button.publish(Bool(data=True))


@case("stop_requested")
def operator_stops(rig):
    rig.move()
    rig.robot.stop("someone is in the cell")


@case("sensor_glitch", "motor")
def temperature_spikes(rig):
    rig.move()
    rig.fault("sensor", "motor", "spike", 850.0)


@case("sensor_trend", "motor")
def motor_overheats(rig):
    rig.move(9, wait=0.2)
    rig.fault("sensor", "motor", "ramp", 5.0, 0.3)


@case("topic_stalled", "motor/temperature")
def thermometer_unplugged(rig):
    rig.move()
    rig.fault("sensor", "motor", "drop")


@case("state_leap")
def one_state_of_zeros(rig):
    rig.move()
    rig.fault("zero_one_state")


@case("rival_publishers", "sliders")
def second_state_publisher(rig):
    rig.move(9, wait=0.2)
    rig.zero_states("sliders", 10)


@case("state_frozen")
def driver_repeats_its_last_state(rig):
    rig.move()
    rig.fault("freeze_states")


@case("late_messages", "joint_states")
def states_queue_up(rig):
    rig.move(9)
    rig.fault("delay_states", 0.3)


@case("external_force", "waist")
def waist_meets_a_wall(rig):
    rig.move(4)
    rig.fault("wall", "waist", 0.1)


@case("loop_oscillates", "elbow")
def elbow_without_damping(rig):
    rig.move(5, wait=0.5, elbow=-0.5)
    rig.fault("gains", "elbow", 600, 5000, 0)


@case("around_the_guard", "script")
def script_commands_the_controller(rig):
    rig.intruder("script")(0.6, 1.5, *HOME[1:])


@case("process_died", "guard")
def guard_killed(rig):
    rig.move()
    rig.process("guard.node").kill()


@case("process_stalled", "checker")
def checker_frozen(rig):
    rig.move()
    rig.freeze("guard.checker", 2)


@case("rival_commanders", "gamepad", robot=base)
def gamepad_against_navigator(rig):
    rig.drive("navigator", 0.2)
    time.sleep(3)
    rig.drive("gamepad", 0.0)


@case("controller_inactive", "arm", **REAL)
def real_controller_switched_off(rig):
    rig.move()
    switch(rig.graph, deactivate=["arm"])


def _sluggish_with_a_constraint():
    tight = {"constraints.waist.trajectory": 0.02}
    return arm(*described("effort", SLUGGISH, parameters=tight))


@case("joint_lags", "waist", robot=_sluggish_with_a_constraint, **REAL)
def real_soft_loop_is_aborted(rig):
    rig.move(1.5, wait=0)


@case("around_the_guard", "teleop", **REAL)
def real_trajectory_is_replaced(rig):
    send = rig.intruder("teleop")
    rig.move()
    send(3.0, -0.5, *HOME[1:])


@case("topic_stalled", "joint_states", bench=True)
def real_control_loop_frozen(rig):
    rig.move()
    rig.freeze("ros2_control_node", 1.2)


def _overloaded():
    profile, settings = arm()
    settings["payload"]["mass"] = 11.0
    settings["joints"]["shoulder"]["position"], settings["joints"]["elbow"]["position"] = 1.5, 0.0
    return profile, settings


@case("joint_saturated", "shoulder", robot=_overloaded, **REAL)
def real_payload_too_heavy(rig):
    rig.move(5, shoulder=0.0, elbow=0.0)


@held_out("estop_lost")
def button_unplugged(rig):
    rig.move()
    rig.pendant.destroy_publisher(rig.button)


@held_out("sensor_invalid", "battery")
def battery_reads_nan(rig):
    rig.move()
    rig.fault("sensor", "battery", "set", math.nan)


@held_out("sensor_trend", "battery")
def noisy_battery_runs_down(rig):
    rig.move(12, wait=0.2)
    rig.fault("sensor", "battery", "ramp", -0.4, 0.25)


@held_out("state_leap", "shoulder")
def encoder_slips(rig):
    rig.move()
    rig.fault("offset_encoder", "shoulder", 0.4)


@held_out("topic_stalled", "joint_states")
def states_end(rig):
    rig.move()
    rig.fault("drop_states")


@held_out("external_force", "elbow")
def elbow_is_knocked(rig):
    rig.move()
    rig.fault("push", "elbow", 30.0, 0.15)


@held_out("loop_oscillates", "shoulder")
def shoulder_with_too_much_integral(rig):
    rig.move(9, wait=0.5, shoulder=0.3)
    rig.fault("gains", "shoulder", 120, 9000, 12)


@held_out("joint_reversed", "waist")
def motor_wired_backwards(rig):
    rig.fault("reverse", "waist")
    rig.move(wait=0)


@held_out("joint_saturated", "shoulder")
def drive_derates(rig):
    rig.move()
    rig.fault("derate", "shoulder", 6.0)


@held_out("process_stalled", "guard")
def guard_frozen(rig):
    rig.move()
    rig.freeze("guard.node", 2)


@held_out("process_died", "backup")
def backup_killed(rig):
    rig.move()
    rig.process("guard.backup").kill()


@held_out("clock_jump", sim_time=True)
def simulator_restarts_its_clock(rig):
    rig.move()
    rig.fault("move_clock", -3.0)


_COMMANDER = """
import sys
from meta_agent_ros.cli.ros_setup import connected_robot
with connected_robot(sys.argv[1]) as robot:
    robot.move({"waist": 1.6}, speed=0.1)
"""


@held_out("commander_silent")
def commander_crashes(rig):
    with subprocess.Popen([sys.executable, "-c", _COMMANDER, rig.graph.namespace]) as commander:
        eventually(lambda: rig.graph.link.status.moving)
        time.sleep(1)
        commander.kill()


@held_out("loop_oscillates", "waist")
def operator_presses_at_a_shaking_arm(rig):
    rig.fault("gains", "waist", 300, 6000, 6)
    rig.move(1.5, wait=4, waist=0.5)
    rig.button.publish(Bool(data=True))


@held_out("stale_commands", "planner", robot=base)
def commands_keep_their_first_stamp(rig):
    first = Time(seconds=time.time() + 2)
    rig.drive("planner", 0.2, stamp=lambda: first)


@held_out("hardware_fault", "bench_hardware", **REAL)
def real_hardware_drops_out(rig):
    from controller_manager_msgs.srv import SetHardwareComponentState
    from lifecycle_msgs.msg import State

    rig.move()
    target = State(id=State.PRIMARY_STATE_UNCONFIGURED, label="unconfigured")
    service = "controller_manager/set_hardware_component_state"
    request = SetHardwareComponentState.Request(name="bench_hardware", target_state=target)
    call_service(rig.graph.node, SetHardwareComponentState, service, request)


@held_out("loop_oscillates", "elbow", **REAL)
def real_derivative_gain_too_high(rig):
    rig.move(elbow=-0.5)
    gain = Parameter("gains.elbow.d", value=95.0).to_parameter_msg()
    rig.graph.call(SetParameters, "arm/set_parameters", parameters=[gain])


@held_out("around_the_guard", "move_group", **REAL)
def real_goal_goes_round_the_guard(rig):
    from control_msgs.action import FollowJointTrajectory

    node, name = rig.node("move_group"), "arm/follow_joint_trajectory"
    eventually((client := ActionClient(node, FollowJointTrajectory, name)).server_is_ready)
    time.sleep(1)
    way = Trajectory.from_arrays(JOINTS, [3.0], [[2.5, *HOME[1:]]], [[0, 0, 0]])
    client.send_goal_async(FollowJointTrajectory.Goal(trajectory=trajectory_message(way)))


@held_out("rival_publishers", "joint_state_publisher", **REAL)
def real_states_have_a_rival(rig):
    rig.zero_states("joint_state_publisher", 1)


def _sweep(rig, seconds: float):
    share = (1 - np.cos(np.linspace(0, np.pi, round(100 * seconds)))) / 2
    start = np.array([rig.robot.state()[name].position for name in JOINTS])
    return rig.robot.stream("arm", start + np.outer(share, [1.0, 0, 0]))


@held_out("process_died", "guard", robot=lambda: arm(*guarded("position")), **REAL)
def real_stream_loses_its_guard(rig):
    rig.meanwhile(lambda: _sweep(rig, 6))
    time.sleep(2.5)
    rig.process("guard.node").kill()


def _there_and_back(rig):
    for goal in (
        {"waist": 1.5, "elbow": 0.2},
        {"shoulder": 0.3},
        dict(zip(JOINTS, HOME, strict=True)),
    ):
        assert rig.robot.move(goal).completed
    assert not rig.robot.move({"waist": 5.0}).completed


@case("")
def moves(rig):
    _there_and_back(rig)


@case("", **REAL)
def real_moves(rig):
    _there_and_back(rig)


@case("", robot=lambda: arm(*guarded("position")), **REAL)
def real_stream(rig):
    assert _sweep(rig, 4).completed


@case("", robot=base)
def base_drives(rig):
    command = rig.drive("navigator", 0.2)
    for turn in 0.0, 0.5, -0.5, 0.0:
        command.twist.angular.z = turn
        time.sleep(2)
