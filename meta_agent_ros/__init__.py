"""An engineering agent for ROS 2 robots: the model proposes, the guard decides."""

from pkgutil import extend_path

# The generated msg, srv and action packages may be installed apart from this source.
__path__ = extend_path(__path__, __name__)
