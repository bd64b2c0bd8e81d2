"""Runs a node: its executor, its parameters, its clock and a clean end on Ctrl-C."""

import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.experimental.events_executor import EventsExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future

from meta_agent_ros.callbacks import ignore
from meta_agent_ros.errors import InputError, MetaAgentError
from meta_agent_ros.ros.transport import replaceable_transport

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_SPIN_SLICE = 0.2


def any_publisher(depth: int = 10) -> Any:
    """A subscription that matches every publisher, whatever its QoS."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


def declare(node: Any, name: str, default: Any, description: str) -> Any:
    """A parameter that is fixed at start, so that nothing can loosen it later."""
    descriptor = ParameterDescriptor(description=description, read_only=True)
    return node.declare_parameter(name, default, descriptor).value


def clock_of(node: Any) -> Callable[[], float]:
    """The node's time in seconds."""
    if not node.get_parameter("use_sim_time").value:
        return time.time
    clock = node.get_clock()
    return lambda: float(clock.now().nanoseconds * 1e-9)


def steady_timer(node: Any, period: float, callback: Callable[[], object]) -> Any:
    """A timer that keeps going while simulated time stands still."""
    return node.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def serve_later(node: Any, service_type: Any, name: str, begin: Callable[[Any], Any]) -> None:
    """A service that does not hold up the node: `begin(request)` returns a future response.

    A coroutine would do, but the events executor of early Jazzy does not run one for a service.
    """
    service = node.create_service(service_type, name, lambda request, _: begin(request))
    send = service.send_response
    service.send_response = lambda future, header: future.add_done_callback(
        lambda done: send(done.result(), header)
    )


@contextmanager
def ros_context(arguments: list[str] | None = None) -> Iterator[Any]:
    context = rclpy.Context()
    rclpy.init(
        args=arguments or [], context=context, signal_handler_options=SignalHandlerOptions.NO
    )
    try:
        yield context
    finally:
        context.try_shutdown()


@contextmanager
def spinning(*nodes: Any, on_error: Callable[[Exception], object] = ignore) -> Iterator[Any]:
    """Run the nodes' callbacks on one background thread. One that raises does not end it.

    The events executor's cost per message does not grow with the number of topics and services,
    as that of rclpy's default one does.
    """
    executor, ending = EventsExecutor(context=nodes[0].context), threading.Event()

    def spin() -> None:
        while not ending.is_set():
            try:
                # Without a timeout, some builds of this executor poll instead of sleeping.
                executor.spin_until_future_complete(Future(), _SPIN_SLICE)
            except Exception as error:
                nodes[0].get_logger().error(traceback.format_exc())
                on_error(error)

    for node in nodes:
        executor.add_node(node)
    thread = threading.Thread(target=spin, name="ros", daemon=True)
    thread.start()
    try:
        yield executor
    finally:
        ending.set()
        thread.join()
        executor.shutdown()
        for node in nodes:
            node.destroy_node()


def ending_signals() -> list[signal.Signals]:
    """Those that ask a process to end. A closed terminal sends SIGHUP, unless under `nohup`."""
    hangs_up = signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, *[signal.SIGHUP] * hangs_up]


def run_node(name: str, serve: Callable[[Any, Callable[[], object]], None]) -> None:
    """The `main` of a node. `serve` gets it, and a function that returns when it is to end."""
    ending = threading.Event()
    for number in ending_signals():
        signal.signal(number, lambda *_: ending.set())

    def wait() -> None:
        # Python handles a signal only on this thread, though any thread may have received it.
        while not ending.wait(0.1):
            pass

    try:
        with replaceable_transport() as joined, ros_context(sys.argv) as context:
            node = Node(name, context=context)
            joined()
            serve(node, wait)
    except MetaAgentError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
