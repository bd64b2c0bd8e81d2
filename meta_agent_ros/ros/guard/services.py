"""The guard's services."""

from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

from std_srvs.srv import Trigger

import meta_agent_ros.srv as srv
from meta_agent_ros.guard import inputs
from meta_agent_ros.guard.core import Guard
from meta_agent_ros.hardware.control.terms import with_terms
from meta_agent_ros.hardware.motion.trajectory import MAX_JOINTS
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.ros.convert import gains_message, gains_of
from meta_agent_ros.ros.guard.checker_server import CheckerServer
from meta_agent_ros.ros.guard.remote import RemoteGuard
from meta_agent_ros.ros.guard.reports import Reports
from meta_agent_ros.ros.runtime import serve_later
from meta_agent_ros.validation.verdict import ACCEPTED, Finding, RejectionError, Verdict

_Operation = srv.ManageGains.Request
_MOST_TERMS = 8
_LONGEST_REASON = 2000  # characters; it is repeated in every status


def serve_validation(node: Any, guard: RemoteGuard) -> None:
    def validate(request: Any, exact: bool) -> Any:
        controller = request.controller
        if request.gain_joint:
            verdict = guard.validate_gains(request.gain_joint, gains_of(request.gains))
        elif len(request.values) > MAX_JOINTS:
            count = len(request.values)
            verdict = Verdict((Finding(quantity="values", value=count, limit=MAX_JOINTS),))
        elif request.values:
            verdict = guard.validate_stream(controller, request.values.tolist(), exact)
        else:
            options = {"hold_others": request.hold_others, "dry_run": True, "exact": exact}
            run = inputs.take_trajectory(guard, request.trajectory, controller, **options)
            verdict, controller = run.verdict, run.controller
        return answer(controller, verdict)

    def answer(controller: str, verdict: Verdict) -> Any:
        return srv.ValidateCommand.Response(verdict=guard.message(controller, verdict))

    def begin(exact: bool, request: Any) -> Future[Any]:
        try:
            return guard.offload(partial(validate, request, exact))
        except RejectionError as error:
            refusal = Future[Any]()
            refusal.set_result(answer(request.controller, error.verdict))
            return refusal

    serve_later(node, srv.ValidateCommand, "guard/validate_command", partial(begin, False))
    serve_later(node, srv.ValidateCommand, "guard/exact/validate_command", partial(begin, True))


class Services:
    def __init__(
        self,
        node: Any,
        guard: Guard,
        reports: Reports,
        profile_path: Path,
        checker: CheckerServer,
    ) -> None:
        self._guard = guard
        self._reports = reports
        self._checker = checker
        profile = guard.profile
        self._profile = srv.GetProfile.Response(
            name=profile.name,
            profile_hash=profile.hash,
            path=str(profile_path),
            profile_json=profile.model_dump_json(),
        )
        for service, name, callback in (
            (srv.GetProfile, "get_profile", lambda *_: self._profile),
            (srv.Stop, "stop", self._stop),
            (srv.Halt, "halt", self._halt),
            (Trigger, "at_rest", self._at_rest),
            (Trigger, "reset", self._reset),
        ):
            node.create_service(service, f"guard/{name}", callback)
        serve_later(node, srv.ManageGains, "guard/gains", self._manage_gains)
        serve_later(node, srv.LeaseTerms, "guard/lease_terms", self._lease_terms)

    def _stop(self, request: Any, response: Any) -> Any:
        reason = request.reason[:_LONGEST_REASON] or "a stop was requested"
        self._guard.supervisor.stop(reason)
        response.stop_reason = self._guard.supervisor.stop_reason
        self._reports.recorder.note("stop_requested", reason)
        return response

    def _halt(self, request: Any, response: Any) -> Any:
        supervisor = self._guard.supervisor
        named = tuple(self._guard.ports.keys() & request.controllers)
        supervisor.halt(request.reason[:_LONGEST_REASON] or "halted", request.commander, named)
        response.moving = supervisor.moving()
        return response

    def _at_rest(self, request: Any, response: Any) -> Any:
        unrest = self._guard.supervisor.latch.unrest(self._guard.clock())
        response.success, response.message = not unrest, unrest or "at rest"
        return response

    def _reset(self, request: Any, response: Any) -> Any:
        refusal = self._guard.supervisor.reset()
        self._reports.status()
        response.success, response.message = not refusal, refusal or "ready"
        return response

    def _lease_terms(self, request: Any) -> Future[Any]:
        answer, names = Future[Any](), request.names

        def reply(verdict: Verdict) -> None:
            answer.set_result(srv.LeaseTerms.Response(verdict=self._reports.verdict("", verdict)))

        if len(set(names)) == len(names) == len(request.values) <= _MOST_TERMS:
            gains = with_terms(
                gains_of(request.gains), tuple(zip(names, request.values, strict=True))
            )
            self._checker.lease_gains(request.joint, gains, request.commander, reply)
        else:
            cause = f"give up to {_MOST_TERMS} names, each once and with one value"
            reply(Verdict((Finding(cause, quantity="format"),)))
        return answer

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
            self._checker.lease_gains(joint, gains_of(request.gains), request.commander, reply)
        elif request.operation == _Operation.COMMIT:
            reply(guard.commit_gains(joint, request.commander))
        elif request.operation == _Operation.RELEASE:
            self._checker.release_gains(joint, request.commander, reply)
        else:
            reply(Verdict((Finding("unknown operation", quantity="format"),)))
        return answer
