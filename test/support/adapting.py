"""Senders as people run them, before a simulated arm whose controller has `adapt`."""

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Trajectory

from support.control_arm import HOME, JOINTS, described, simulated


def adapting_arm(kind="trajectory", interface="position", key="adapt", **options):
    profile, settings = described(interface, **options)
    profile["controllers"]["arm"] |= {"kind": kind, key: True}
    if kind != "trajectory":
        profile["controllers"]["arm"]["topic"] = "arm/commands"
        settings["controllers"] = {}
    return profile, settings


def adapting_robot(*arguments, **options):
    return simulated(*adapting_arm(*arguments, **options))


def wave(time):
    """Well within the limits, and at rest at first."""
    rates, sizes = np.array([1.1, 1.7, 2.3]), np.array([0.6, 0.3, 0.2])
    return HOME + sizes * (np.cos(np.multiply.outer(time, rates)) - 1)


def beyond_the_limits(time):
    """Too fast, and into both ends of each range."""
    return np.clip(HOME + 3.2 * np.sin(np.multiply.outer(time, [0.9, 0.53, 1.31])), -2.2, 2.2)


def arrivals(motion, seconds, rate, jitter=0.0, outliers=0.0, seed=0):
    """(when it arrives, target), in order."""
    random, times = np.random.default_rng(seed), np.arange(0, seconds, 1 / rate)
    targets = motion(times)
    wild = random.random(len(times)) < outliers
    shape = wild.sum(), len(JOINTS)
    targets[wild] += random.normal(size=shape) * 10 ** random.uniform(0, 6, (wild.sum(), 1))
    arrives = np.maximum.accumulate(times + random.uniform(0, jitter, len(times)))
    return list(zip(arrives.tolist(), targets, strict=True))


def servo_point(target, rate):
    return Trajectory.from_arrays(JOINTS, [1 / rate], [target])


def play(robot, stream, rate):
    """The verdicts, and rows of the time and the controller's reference."""
    began, verdicts, rows = robot.now(), [], []
    for due, target in stream:
        robot.wait(began + due - robot.now())
        if robot.profile.controllers["arm"].kind == "trajectory":
            verdicts.append(robot.guard.submit(servo_point(target, rate), "arm").verdict)
        else:
            verdicts.append(robot.guard.stream("arm", target.tolist()))
        rows.append([robot.now() - began, *robot.guard.ports["arm"].reference(robot.now())])
    return verdicts, np.array(rows)


def lag_of(rows, motion):
    """The delay that best explains the rows."""
    lags = np.arange(-0.05, 0.4, 0.001)
    errors = [np.square(motion(rows[:, 0] - lag) - rows[:, 1:]).mean() for lag in lags]
    return float(lags[np.argmin(errors)])
