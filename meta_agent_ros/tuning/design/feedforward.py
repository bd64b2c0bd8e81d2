"""Feed-forward terms, from what was identified."""

from collections.abc import Iterable

from meta_agent_ros.tuning.result import Estimate

# As WPILib's SysId names them: input = kG + kS sign(v) + kV v + kA a.
_SYSID_NAMES = {"gravity": "kG", "friction": "kS", "damping": "kV", "inertia": "kA"}


def sysid_terms(figures: Iterable[Estimate]) -> str:
    """Empty unless the figures are those of a body."""
    values = {figure.name: figure.value for figure in figures}
    if "inertia" not in values:
        return ""
    terms = (f"{term} {values[name]:.4g}" for name, term in _SYSID_NAMES.items() if name in values)
    return f"{', '.join(terms)}, in input = kG + kS sign(v) + kV v + kA a"
