from xml.etree.ElementTree import fromstring

import numpy as np
import pytest
import trimesh
from scipy.spatial import ConvexHull

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.geometry.hulls import decomposed
from meta_agent_ros.hardware.geometry.shapes import link_hulls
from meta_agent_ros.hardware.importing.srdf import disabled_pairs

BOX = trimesh.creation.box([0.1, 0.2, 0.4])


def hull_of(folder, geometry, origin="", packages=None):
    link = f'<link name="arm"><collision>{origin}<geometry>{geometry}</geometry></collision></link>'
    hulls = link_hulls(fromstring(f"<robot>{link}</robot>"), folder / "r.urdf", packages or {})
    return hulls["arm"][0]


def outside_by(hull, points):
    """Each point's distance beyond the nearest piece's faces."""
    planes = (ConvexHull(leaf.vertices).equations for leaf in hull.leaves())
    return np.min([(points @ each[:, :3].T + each[:, 3]).max(axis=1) for each in planes], axis=0)


def test_pieces_hold_the_whole_mesh_and_leave_its_hollow_free():
    ring = trimesh.creation.torus(0.1, 0.02, 24, 8)
    hull = decomposed(ring.triangles)
    surface = np.vstack([ring.vertices, trimesh.sample.sample_surface(ring, 5000, seed=0)[0]])
    assert outside_by(hull, surface).max() < 1e-7
    assert outside_by(hull, np.array([[0, 0, 0], [0.07, 0, 0], [0, -0.07, 0]])).min() > 0
    assert not decomposed(BOX.triangles).pieces


@pytest.mark.parametrize("radius", [0.005, 0.1, 1.0])
def test_round_shapes_only_grow(tmp_path, radius):
    points = np.random.default_rng(0).normal(size=(2000, 3))
    points *= radius / np.linalg.norm(points, axis=1, keepdims=True)
    sphere = hull_of(tmp_path, f'<sphere radius="{radius}"/>')
    assert outside_by(sphere, points).max() < 1e-9
    assert np.linalg.norm(sphere.vertices, axis=1).max() < radius + 0.003
    points[:, :2] *= radius / np.linalg.norm(points[:, :2], axis=1, keepdims=True)
    assert (
        outside_by(hull_of(tmp_path, f'<cylinder radius="{radius}" length="2"/>'), points).max()
        < 1e-9
    )


@pytest.mark.parametrize("form", ["stl", "stl_ascii", "obj", "dae", "STL"])
def test_every_format_gives_the_same_shape(tmp_path, form):
    name = f"box.{form.removesuffix('_ascii')}"
    BOX.export(tmp_path / name, form.lower())
    origin = '<origin xyz="1 0 0" rpy="1.5707963 0 0"/>'
    mesh = f'<mesh filename="package://parts/{name}" scale="2 -1 1"/>'
    corners = hull_of(tmp_path, mesh, origin, {"parts": tmp_path}).vertices
    assert corners.max(axis=0) == pytest.approx([1.1, 0.2, 0.1], abs=1e-6)


def test_a_collada_file_s_unit_counts(tmp_path):
    text = BOX.export(file_type="dae").decode()
    unit = '<unit name="cm" meter="0.01"/><up_axis>'
    (tmp_path / "box.dae").write_text(text.replace("<up_axis>", unit))
    corners = hull_of(tmp_path, '<mesh filename="box.dae"/>').vertices
    assert corners.max(axis=0) == pytest.approx([0.0005, 0.001, 0.002])


def test_a_package_of_the_same_checkout_is_found(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/package.xml").touch()
    BOX.export(tmp_path / "parts/box.stl")
    assert (
        len(hull_of(tmp_path / "arm/urdf", '<mesh filename="package://parts/box.stl"/>').vertices)
        == 8
    )


def test_a_flat_mesh_is_given_a_thickness(tmp_path):
    (tmp_path / "flat.obj").write_text("v 0 0 0\nv 0.1 0 0\nv 0 0.1 0\nf 1 2 3\n")
    assert ConvexHull(hull_of(tmp_path, '<mesh filename="flat.obj"/>').vertices).volume > 0


@pytest.mark.parametrize(
    ("geometry", "cause"),
    [
        ('<mesh filename="gone.stl"/>', "gone.stl"),
        ('<mesh filename="package://nowhere/a.stl"/>', "give --package nowhere=DIR"),
        ('<mesh filename="cut.stl"/>', "cut.stl"),
        ('<mesh filename="a.ply"/>', "expected an STL, OBJ or DAE"),
        ('<mesh filename="box.stl" scale="1000 1000 1000"/>', "is it in millimetres?"),
        ('<box size="1 nan 1"/>', "<box size>: expected 3 numbers"),
        ('<cone radius="1" length="1"/>', "<cone> is not a box"),
        ("", "needs one shape"),
    ],
)
def test_a_shape_that_cannot_be_read_is_named_with_its_link(tmp_path, geometry, cause):
    BOX.export(tmp_path / "box.stl")
    BOX.export(tmp_path / "a.ply")
    (tmp_path / "cut.stl").write_bytes((tmp_path / "box.stl").read_bytes()[:-60])
    with pytest.raises(InputError, match="link arm: ") as raised:
        hull_of(tmp_path, geometry)
    assert cause in str(raised.value)


def test_an_srdf_can_disable_a_link_and_enable_a_pair_again(tmp_path):
    rules = '<disable_default_collisions link="a"/><enable_collisions link1="c" link2="a"/>'
    (tmp_path / "r.srdf").write_text(f"<robot>{rules}</robot>")
    disabled = disabled_pairs(tmp_path / "r.srdf", "abc")
    assert frozenset("ab") in disabled and not {frozenset("ac"), frozenset("bc")} & disabled
