"""The errors that reach users. Their text is written to be shown as it is."""

import importlib
from types import ModuleType


class MetaAgentError(Exception):
    """The job could not be done. The command line exits with 1."""


class InputError(MetaAgentError, ValueError):
    """A file, argument or setting is wrong. The command line exits with 2."""


class StoreError(MetaAgentError):
    """The records on disk cannot be read or written."""


class RobotError(MetaAgentError):
    """The robot or its guard cannot be reached, or refused a request."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that only one feature needs, or name the extra that provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MetaAgentError(
            f"this needs {module}: in the meta_agent_ros folder, run pip install '.[{extra}]'"
        ) from error
