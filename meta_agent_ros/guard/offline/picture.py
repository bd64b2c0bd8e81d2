"""Draws a judged trajectory from three sides."""

import textwrap
from pathlib import Path

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from meta_agent_ros.errors import InputError
from meta_agent_ros.guard import drawing
from meta_agent_ros.guard.checks.body import Body
from meta_agent_ros.guard.checks.derived import completed
from meta_agent_ros.guard.run import Run
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import HardwareProfile

# A title, and the directions to the right and up.
_VIEWS = (
    ("from the side: x, z in m", (1, 0, 0), (0, 0, 1)),
    ("from the front: y, z in m", (0, 1, 0), (0, 0, 1)),
    ("from above: x, y in m", (1, 0, 0), (0, 1, 0)),
)
_LIGHT = np.array([-0.35, 0.45, 0.82])  # right, up, and towards the viewer
_MARGIN = 0.2  # metres round the robot and its path


def save_picture(profile: HardwareProfile, run: Run | None, path: Path) -> None:
    profile = completed(profile)
    assert profile.urdf
    body = Body(profile, profile.urdf)
    if not run or not (drawn := drawing.drawing_of(profile, body, run)):
        raise InputError("--picture needs a well-formed trajectory in a file")
    solids = [*drawn.solids, *drawing.room(profile, body)]
    shown = np.vstack([drawn.path, *(solid.hull.vertices for solid in drawn.solids)])
    centre, half = (shown.min(0) + shown.max(0)) / 2, np.ptp(shown, axis=0).max() / 2 + _MARGIN
    figure = Figure(figsize=(12, 4.7), layout="constrained")
    verdict = run.verdict.message if run.verdict.accepted else f"Rejected: {run.verdict.message}"
    figure.suptitle(textwrap.fill(textwrap.shorten(verdict, 250), 130), parse_math=False)
    for axes, (title, right, up) in zip(figure.subplots(1, len(_VIEWS)), _VIEWS, strict=True):
        view = np.array([right, up, np.cross(right, up)]).T
        axes.add_collection(_painted(solids, view))
        (x, y, _), line = centre @ view, drawn.path @ view[:, :2]
        axes.plot(
            *line.T, color=drawing.PATH, marker="o", markevery=[0], label="path, from the dot"
        )
        axes.set(xlabel=title, xlim=(x - half, x + half), ylim=(y - half, y + half), aspect="equal")
    figure.axes[0].legend(loc="upper left")
    try:
        figure.savefig(path, dpi=110)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}") from error


def _painted(solids: list[drawing.Solid], view: Array) -> PolyCollection:
    """The faces that look at the viewer, the furthest first, and the see-through ones last."""
    meshes = [solid.triangles() @ view for solid in solids]
    faces = np.concatenate([np.empty((0, 3, 3)), *meshes])
    colours = np.repeat([solid.colour for solid in solids], [*map(len, meshes)], 0).reshape(-1, 4)
    normals = np.cross(faces[:, 1] - faces[:, 0], faces[:, 2] - faces[:, 0])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
    colours[:, :3] *= 0.6 + 0.4 * np.clip(normals @ _LIGHT, 0, 1)[:, None]
    order = np.lexsort([faces[:, :, 2].mean(axis=1), colours[:, 3] < 1])
    order = order[normals[order, 2] > 0]
    edges = colours[order] * np.where(colours[order, 3:] < 1, 0, 1)
    polygons = list(faces[order, :, :2])
    return PolyCollection(polygons, facecolors=colours[order], edgecolors=edges, linewidths=0.3)
