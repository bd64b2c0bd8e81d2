"""The guard's services."""

from concurrent.futures import Future
from pathlib import Path
from typing import Any

from std_srvs.srv import Trigger

import meta_agent_ros.srv as srv
from meta_agent_ros.guard import inputs
from meta_agent_ros.guard.core import Guard
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.ros.convert import gains_message, gains_of
from meta_agent_ros.ros.guard.reports import Reports
from meta_agent_ros.ros.runtime import serve_later
from meta_agent_ros.validation.verdict import ACCEPTED, Finding, Verdict

_Operation = srv.ManageGains.Request


class Services:
    def __init__(self, node: Any, guard: Guard, reports: Reports, profile_path: Path) -> None:
        self._guard = guard
        self._reports = reports
        self._profile_path = profile_path
        for service, name, callback in (
            (srv.ValidateCommand, "validate_command", self._validate),
            (srv.GetProfile, "get_profile", self._get_profile),
            (srv.Stop, "stop", self._stop),
            (srv.Halt, "halt", self._halt),
            (Trigger, "reset", self._reset),
        ):
            node.create_service(service, f"guard/{name}", callback)
        serve_later(node, srv.ManageGains, "guard/gains", self._manage_gains)

    def _validate(self, request: Any, response: Any) -> Any:
        guard, controller = self._guard, request.controller
        if request.gain_joint:
            verdict = guard.validate_gains(request.gain_joint, gains_of(request.gains))
        elif request.values:
            verdict = guard.stream(controller, request.values.tolist(), dry_run=True)
        else:
            run = inputs.take_trajectory(
                guard, request.trajectory, controller, hold_others=request.hold_others, dry_run=True
            )
            verdict, controller = run.verdict, run.controller
        response.verdict = self._reports.message(controller, verdict)
        return response

    def _get_profile(self, request: Any, response: Any) -> Any:
        profile = self._guard.profile
        response.name, response.profile_hash = profile.name, profile.hash
        response.path, response.profile_json = str(self._profile_path), profile.model_dump_json()
        return response

    def _stop(self, request: Any, response: Any) -> Any:
        self._guard.supervisor.stop(request.reason or "a stop was requested")
        response.stop_reason = self._guard.supervisor.stop_reason
        return response

    def _halt(self, request: Any, response: Any) -> Any:
        supervisor = self._guard.supervisor
        supervisor.halt(request.reason or "halted", request.commander, tuple(request.controllers))
        response.moving = supervisor.moving()
        return response

    def _reset(self, request: Any, response: Any) -> Any:
        refusal = self._guard.supervisor.reset()
        self._reports.status()
        response.success, response.message = not refusal, refusal or "ready"
        return response

    def _manage_gains(self, request: Any) -> Future[Any]:
        guard, joint, answer = self._guard, request.joint, Future[Any]()

        def reply(outcome: Verdict | Gains) -> None:
            response = srv.ManageGains.Response()
            if isinstance(outcome, Verdict):
                response.verdict = self._reports.verdict("", outcome)
            else:
                response.gains = gains_message(outcome)
                response.verdict = self._reports.message(guard.tunable_controller(joint), ACCEPTED)
            answer.set_result(response)

        if request.operation == _Operation.READ:
            guard.leases.read(joint, guard.clock(), reply)
        elif request.operation == _Operation.LEASE:
            guard.lease_gains(joint, gains_of(request.gains), request.commander, reply)
        elif request.operation == _Operation.COMMIT:
            reply(guard.leases.commit(joint, request.commander))
        elif request.operation == _Operation.RELEASE:
            guard.release_gains(joint, request.commander, reply)
        else:
            reply(Verdict((Finding("unknown operation", quantity="format"),)))
        return answer
