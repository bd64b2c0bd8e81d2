"""Between the tuning actions' messages and the tuner's types."""

import math
from collections.abc import Mapping
from typing import Any

from sensor_msgs.msg import JointState

import meta_agent_ros.action as action
import meta_agent_ros.msg as msg
from meta_agent_ros.errors import InputError
from meta_agent_ros.events import Event
from meta_agent_ros.hardware.profile.controller import GAIN_NAMES
from meta_agent_ros.ros.convert import gains_of
from meta_agent_ros.tuning.design.targets import DEFAULT_SENSITIVITY
from meta_agent_ros.tuning.request import DEFAULT_TRIALS, TuneRequest
from meta_agent_ros.tuning.result import Estimate, JointResult, Performance, TuneResult

_FIGURES = ("iae", "peak_error", "peak_effort", "ms", "mt")
_JOINT_FIELDS = ("joint", "success", "changed", "message", "trials", "tf", "model")
_RESULT_FIELDS = ("success", "message", "task_id", "report_path", "plot_path", "gains_path")
_TRIAL_FIELDS = ("joint", "number", "purpose", "outcome", "reason")
_NO_OVERSHOOT = 1e-9  # in a goal, 0 means no target


def goal_message(request: TuneRequest, kind: Any = action.TunePid) -> Any:
    """`kind` is TunePid, TuneJoints or Identify, here and below."""
    overshoot = request.max_overshoot
    return _holding(
        kind.Goal,
        size=float(request.size or 0),
        joints=list(request.joints),
        structure=request.structure,
        max_sensitivity=float(request.max_sensitivity),
        max_overshoot=0.0 if overshoot is None else float(overshoot or _NO_OVERSHOOT),
        max_settling_time=float(request.max_settling_time or 0),
        max_trials=request.max_trials,
        poses=[
            JointState(name=list(p), position=list(map(float, p.values()))) for p in request.poses
        ],
        require_approval=request.require_approval,
        undo=request.undo,
        payloads=list(map(float, request.payloads)),
        resume=request.resume,
    )


def request_of(goal: Any) -> TuneRequest:
    size = getattr(goal, "size", 0.0) or None
    if isinstance(goal, action.Identify.Goal):
        ask = goal.require_approval
        return TuneRequest(tuple(goal.joints), require_approval=ask, size=size, identify_only=True)
    for number, pose in enumerate(goal.poses, 1):
        if not len(set(pose.name)) == len(pose.name) == len(pose.position):
            raise InputError(f"pose {number} must name each joint once, with one position for each")
    return TuneRequest(
        tuple(goal.joints),
        goal.structure,
        goal.max_sensitivity or DEFAULT_SENSITIVITY,
        goal.max_overshoot or None,
        goal.max_settling_time or None,
        goal.max_trials or DEFAULT_TRIALS,
        tuple(dict(zip(pose.name, pose.position, strict=True)) for pose in goal.poses),
        goal.require_approval,
        goal.undo,
        size=size,
        payloads=tuple(getattr(goal, "payloads", ())),
        resume=getattr(goal, "resume", False),
    )


def result_message(result: TuneResult, kind: Any = action.TunePid) -> Any:
    joints = [
        msg.JointTuning(
            before=_performance_message(joint.before.to_dict()),
            after=_performance_message(joint.after.to_dict()),
            **_fields(joint, _JOINT_FIELDS),
        )
        for joint in result.joints
    ]
    if kind is not action.TunePid:
        joints = [
            msg.JointFigures(tuning=tuning, figures=list(map(estimate_message, joint.figures)))
            for tuning, joint in zip(joints, result.joints, strict=True)
        ]
    return _holding(kind.Result, joints=joints, **_fields(result, _RESULT_FIELDS))


def result_of(message: Any) -> TuneResult:
    joints = tuple(
        JointResult(
            before=_performance_of(joint.before),
            after=_performance_of(joint.after),
            figures=tuple(Estimate(**_fields(e, Estimate._fields)) for e in figures),
            **_fields(joint, _JOINT_FIELDS),
        )
        for joint, figures in (
            (each.tuning, each.figures) if isinstance(each, msg.JointFigures) else (each, ())
            for each in message.joints
        )
    )
    present = tuple(name for name in _RESULT_FIELDS if hasattr(message, name))
    return TuneResult(joints=joints, **_fields(message, present))


def feedback_message(event: Event, kind: Any = action.TunePid) -> Any:
    question_id = event.data.get("question_id", "")
    feedback = kind.Feedback(message=event.message, question_id=question_id)
    if event.kind == "trial":
        fields = {name: event.data[name] for name in _TRIAL_FIELDS}
        feedback.trial = msg.TuningTrial(performance=_performance_message(event.data), **fields)
    return feedback


def event_of(feedback: Any) -> Event:
    if not feedback.trial.number:
        return Event("progress", feedback.message)
    figures = _performance_of(feedback.trial.performance).to_dict()
    return Event("trial", feedback.message, _fields(feedback.trial, _TRIAL_FIELDS) | figures)


def _holding(message_type: Any, **fields: Any) -> Any:
    """A message with those of the fields that its type has."""
    known = message_type.get_fields_and_field_types()
    return message_type(**{name: value for name, value in fields.items() if name in known})


def estimate_message(estimate: Estimate) -> Any:
    name, value, uncertainty, unit = estimate
    return msg.Estimate(name=name, value=float(value), uncertainty=float(uncertainty), unit=unit)


def _performance_message(figures: Mapping[str, Any]) -> Any:
    gains = msg.Gains(**{name: float(figures[name]) for name in GAIN_NAMES})
    known = {n: math.nan if figures[n] is None else float(figures[n]) for n in _FIGURES}
    return msg.TuningPerformance(gains=gains, **known)


def _performance_of(message: Any) -> Performance:
    return Performance(gains_of(message.gains), **_fields(message, _FIGURES))


def _fields(source: Any, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names}
