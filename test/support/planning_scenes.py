"""Planning scenes as MoveIt sends them: in moveit_msgs' classes, or without them in plain ones."""

import importlib.util
from types import SimpleNamespace

HAS_MOVEIT = bool(importlib.util.find_spec("moveit_msgs"))
BOX, SPHERE, CYLINDER, CONE = 1, 2, 3, 4


def made(kind, **fields):
    """A nested dict fills in the message that is in that field."""

    def fill(message, fields):
        for name, value in fields.items():
            if isinstance(value, dict):
                value = fill(getattr(message, name, SimpleNamespace()), value)
            setattr(message, name, value)
        return message

    package, name = kind.split("/")
    return fill(
        getattr(importlib.import_module(f"{package}.msg"), name)()
        if HAS_MOVEIT
        else SimpleNamespace(),
        fields,
    )


def numbers(keys, values):
    return dict(zip(keys, map(float, values), strict=True))


def pose(at=(0, 0, 0), turn=(0, 0, 0, 1)):
    return {"position": numbers("xyz", at), "orientation": numbers("xyzw", turn)}


def primitive(kind, *sizes):
    return made("shape_msgs/SolidPrimitive", type=kind, dimensions=list(map(float, sizes)))


def mesh(vertices, faces):
    return made(
        "shape_msgs/Mesh",
        vertices=[made("geometry_msgs/Point", **numbers("xyz", each)) for each in vertices],
        triangles=[
            made("shape_msgs/MeshTriangle", vertex_indices=list(map(int, f))) for f in faces
        ],
    )


def plane(*coefficients):
    return made("shape_msgs/Plane", coef=list(map(float, coefficients)))


def thing(name, shape=None, at=(0, 0, 0), turn=(0, 0, 0, 1), frame="world", within=(), operation=0):
    """`within` is the shape's pose in the object. With no shape, it is removed."""
    fields = {}
    for plural, single, mark in (
        ("primitives", "primitive", "dimensions"),
        ("meshes", "mesh", "triangles"),
        ("planes", "plane", "coef"),
    ):
        fields[plural] = own = [shape] * hasattr(shape, mark)
        fields[f"{single}_poses"] = [made("geometry_msgs/Pose", **pose(*within))] * len(own)
    fields |= {"header": {"frame_id": frame}, "operation": bytes([operation if shape else 1])}
    return made("moveit_msgs/CollisionObject", id=name, pose=pose(at, turn), **fields)


def held(link, name, shape=None, at=(0, 0, 0), touching=()):
    fields = {"object": thing(name, shape, at, frame=link), "touch_links": list(touching)}
    return made("moveit_msgs/AttachedCollisionObject", link_name=link, **fields)


def scene(*things, attached=(), allowed=(), by_default=(), base=None, mount="mount", is_diff=False):
    """`allowed` are pairs of names. `base` is where the virtual joint `mount` puts the robot."""
    names = sorted({name for pair in allowed for name in pair})
    rows = ([(a, b) in allowed or (b, a) in allowed for b in names] for a in names)
    matrix = {
        "entry_names": names,
        "entry_values": [made("moveit_msgs/AllowedCollisionEntry", enabled=row) for row in rows],
        "default_entry_names": list(by_default),
        "default_entry_values": [True] * len(by_default),
    }
    places = (
        [dict(zip(("translation", "rotation"), pose(*base).values(), strict=True))] if base else []
    )
    transforms = [made("geometry_msgs/Transform", **each) for each in places]
    state = {
        "joint_state": {"name": []},
        "multi_dof_joint_state": {"joint_names": [mount] * len(places), "transforms": transforms},
        "attached_collision_objects": list(attached),
        "is_diff": is_diff,
    }
    world = {"collision_objects": list(things), "octomap": {"octomap": {"id": "", "data": []}}}
    fields = {"robot_state": state, "allowed_collision_matrix": matrix, "world": world}
    return made("moveit_msgs/PlanningScene", is_diff=is_diff, **fields)


class MoveGroup:
    """It publishes changes, not latched, and gives the whole scene to whoever asks."""

    def __init__(self, node, whole):
        from moveit_msgs.msg import PlanningScene
        from moveit_msgs.srv import GetPlanningScene

        self.whole = whole
        self.publish = node.create_publisher(PlanningScene, "monitored_planning_scene", 100).publish
        node.create_service(
            GetPlanningScene,
            "get_planning_scene",
            lambda *_: GetPlanningScene.Response(scene=self.whole),
        )
