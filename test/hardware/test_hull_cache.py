import numpy as np
import pytest
import trimesh
from scipy.spatial import ConvexHull

from meta_agent_ros.hardware.geometry import cache
from meta_agent_ros.hardware.geometry.hulls import decomposed

UNSCALED = 1.0, 1.0, 1.0


@pytest.fixture
def cuts(tmp_path, monkeypatch):
    made = []
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "decomposed", lambda mesh: made.append(1) or decomposed(mesh))
    return made


def ring(path, radius=0.02):
    trimesh.creation.annulus(radius / 2, radius, 0.01, sections=12).export(path)
    return path


def corners(hull):
    return [leaf.vertices.tolist() for leaf in hull.leaves()]


def test_pieces_are_kept_by_content_and_scale(tmp_path, cuts):
    first = cache.mesh_hull(ring(tmp_path / "a.stl"), UNSCALED)
    assert corners(cache.mesh_hull(ring(tmp_path / "b.stl"), UNSCALED)) == corners(first)
    assert len(cuts) == 1 and len(first.leaves()) > 1
    assert cache.mesh_hull(tmp_path / "a.stl", (1.0, 1.0, 9.0)).vertices.max() > 0.04
    assert cache.mesh_hull(ring(tmp_path / "a.stl", 0.03), UNSCALED).vertices.max() > 0.029


@pytest.mark.parametrize("damage", ["cut", "empty", "flipped", "another's"])
def test_a_damaged_entry_is_made_anew(tmp_path, cuts, damage):
    cache.mesh_hull(ring(tmp_path / "small.stl", 0.01), UNSCALED)
    (other,) = tmp_path.glob("cache/*/hulls/*")
    whole = cache.mesh_hull(ring(tmp_path / "a.stl"), UNSCALED)
    (entry,) = set(tmp_path.glob("cache/*/hulls/*")) - {other}
    good = entry.read_bytes()
    flipped = good[:-2] + bytes([good[-2] ^ 1]) + good[-1:]
    forms = {"cut": good[:-24], "empty": b"", "flipped": flipped, "another's": other.read_bytes()}
    entry.write_bytes(forms[damage])
    assert corners(cache.mesh_hull(tmp_path / "a.stl", UNSCALED)) == corners(whole)
    assert len(cuts) == 3 and entry.read_bytes() == good


def test_a_cache_that_cannot_be_written_is_only_a_warning(tmp_path, cuts, caplog):
    (tmp_path / "cache").touch()
    assert cache.mesh_hull(ring(tmp_path / "a.stl"), UNSCALED).pieces
    assert "cannot be kept" in caplog.text


def test_a_fine_mesh_gets_a_hull_of_few_vertices_that_still_contains_it():
    mesh = trimesh.creation.icosphere(4, 0.03).apply_scale([1, 0.6, 0.3])
    hull = decomposed(mesh.triangles)
    faces = ConvexHull(hull.vertices).equations
    assert (mesh.vertices @ faces[:, :3].T + faces[:, 3]).max() < 1e-9
    assert len(hull.vertices) < len(mesh.vertices) / 5 and np.abs(hull.vertices).max() < 0.031
