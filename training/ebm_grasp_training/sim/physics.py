"""The MuJoCo model of a scene: a floor, walls, free objects, and a hand that closes, lifts and shakes."""

from __future__ import annotations

from collections.abc import Sequence

import mujoco
import numpy as np

from ebm_grasp_ros.core.gripper import LINKAGE, Gripper
from ebm_grasp_training.records import Outcome
from ebm_grasp_training.sim.shapes import MIN_MASS, Part, Shape, moments

STEP = 0.004  # s
FRICTION = 0.7  # between a finger and an object
PAD_RADIUS = 0.004  # m; times the friction, it gives the torque with which a pad resists twisting
GRIP_FORCE = 40.0  # N, each finger
CLOSING_SPEED = 0.15  # m/s, each finger
LIFT, LIFT_STEPS = 0.2, 96
SHAKE = 8.0  # m/s^2
SHUT = 0.001  # m; fingers closer than this hold nothing

_IMMOVABLE = 1e7  # armature that makes contact forces and gravity negligible
_FIXED, _OBJECT, _HAND = 1, 2, 4  # collision bits
_HAND_JOINTS = 6  # three slides, the carriage, then the fingers; the objects' joints follow
_FIRST_OBJECT = 5  # bodies: world, hand, carriage, two fingers, then the objects
_FINGER_JOINTS, _FINGER_BODIES = slice(4, 6), [3, 4]
_PARKED = (0.0, 0.0, 50.0)


def _numbers(values: object) -> str:
    return " ".join(f"{value:.7g}" for value in np.ravel(np.asarray(values)).tolist())


def _hand_xml(gripper: Gripper) -> str:
    """A finger's joint measures half the opening. Both ride on a carriage, which draws them back as they open."""
    centres, sizes = gripper.boxes(0.0)
    geoms = [
        f'<geom class="hand" pos="{_numbers(centre)}" size="{_numbers(size / 2)}"/>'
        for centre, size in zip(centres, sizes, strict=True)
    ]
    slides = "".join(f'<joint type="slide" axis="{_numbers(axis)}" armature="{_IMMOVABLE}"/>' for axis in np.eye(3))
    fingers = "".join(
        f'<body><joint name="finger{side}" type="slide" axis="0 {side} 0" range="0 1" '
        f'armature="2" damping="{GRIP_FORCE / CLOSING_SPEED}" solreflimit="{2 * STEP} 1"/>{geom}</body>'
        for side, geom in zip((-1, 1), geoms, strict=False)
    )
    carriage = (
        '<inertial pos="0 0 0" mass="0.02" diaginertia="1e-5 1e-5 1e-5"/>'
        '<joint name="carriage" type="slide" axis="0 0 -1" armature="4"/>'
    )
    return f'<body pos="{_numbers(_PARKED)}">{slides}{geoms[2]}<body>{carriage}{fingers}</body></body>'


def _linkage_xml(gripper: Gripper) -> str:
    retreat = gripper.tip_advance * np.append(LINKAGE, 0) * (2 / gripper.max_opening) ** np.arange(5)
    stiff = f'joint2="finger1" solref="{2 * STEP} 1" solimp="0.99 0.99 0.001"'
    return f'<joint joint1="finger-1" {stiff}/><joint joint1="carriage" polycoef="{_numbers(retreat)}" {stiff}/>'


def _scene_xml(shapes: Sequence[Shape], walls: Sequence[Part], gripper: Gripper) -> str:
    meshes: list[str] = []

    def geom(part: Part, more: str = "") -> str:
        low, high = part.vertices.min(0), part.vertices.max(0)
        middle, half = (low + high) / 2, (high - low) / 2
        if part.round:
            return f'<geom type="sphere" pos="{_numbers(middle)}" size="{half.max()}" {more}/>'
        if len(part.vertices) == 8 and abs(abs(part.vertices - middle) - half).max() < 1e-9:
            return f'<geom type="box" pos="{_numbers(middle)}" size="{_numbers(half)}" {more}/>'
        meshes.append(f'<mesh name="m{len(meshes)}" vertex="{_numbers(part.vertices)}"/>')
        return f'<geom type="mesh" mesh="m{len(meshes) - 1}" {more}/>'

    bodies = []
    for shape in shapes:
        mass, spread = max(shape.mass, MIN_MASS), moments(shape.parts)[2]
        inertia = mass * ((np.trace(spread) + 1e-5) * np.eye(3) - spread)
        full = _numbers(inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]])
        parts = "".join(geom(part.moved(-shape.centre)) for part in shape.parts)
        bodies.append(f'<body><freejoint/><inertial pos="0 0 0" mass="{mass}" fullinertia="{full}"/>{parts}</body>')
    fixed = f'contype="{_FIXED}" conaffinity="0"'
    ground = f'<geom type="plane" size="0 0 1" {fixed}/>' + "".join(geom(part, fixed) for part in walls)
    # The tolerance is relative to an inertia that the immovable hand inflates: looser, the solver stops too soon.
    return f"""<mujoco>
      <size memory="8M"/>
      <option timestep="{STEP}" cone="elliptic" impratio="10" iterations="20" tolerance="1e-11" ls_iterations="12"
              ccd_tolerance="1e-5"><flag eulerdamp="disable" sensor="disable" actuation="disable"/></option>
      <default>
        <geom friction="0.5" solref="{2.5 * STEP} 1" solimp="0.95 0.99 0.001" contype="{_OBJECT}"
              conaffinity="{_FIXED | _OBJECT | _HAND}"/>
        <default class="hand">
          <geom type="box" mass="0.02" priority="1" condim="4" solref="{4 * STEP} 1" solimp="0.992 0.992 0.001"
                contype="{_HAND}" conaffinity="0"/>
        </default>
      </default>
      <asset>{"".join(meshes)}</asset>
      <worldbody>{ground}{_hand_xml(gripper)}{"".join(bodies)}</worldbody>
      <equality>{_linkage_xml(gripper)}</equality>
    </mujoco>"""


class Physics:
    """The moving state. `poses` (N, 7) is a live view of each centre of mass and its wxyz quaternion."""

    def __init__(self, shapes: Sequence[Shape], walls: Sequence[Part], gripper: Gripper) -> None:
        self._model = model = mujoco.MjModel.from_xml_string(_scene_xml(shapes, walls, gripper))
        # MuJoCo scales a contact's stiffness with mass. One stiffness for all makes the pads give alike on anything.
        model.body_invweight0[_FIRST_OBJECT:, 0] = 10.0
        self._data = mujoco.MjData(model)
        self._gripper = gripper
        self.poses = self._data.qpos[_HAND_JOINTS:].reshape(-1, 7)
        self._speeds = self._data.qvel[_HAND_JOINTS:].reshape(-1, 6)
        self._inertia = model.dof_M0[_HAND_JOINTS:].reshape(-1, 6).copy()
        self._least = np.stack([model.body_mass, model.body_inertia.min(1)], 1)[_FIRST_OBJECT:].repeat(3, 1)
        self._owner = model.geom_bodyid - _FIRST_OBJECT
        self._fingers = np.flatnonzero(np.isin(model.geom_bodyid, _FINGER_BODIES))
        self._pairs = np.zeros((0, 2), int)

    def select(self, moving: np.ndarray, solid: np.ndarray) -> None:
        """Simulate the `moving` objects. The other `solid` ones stand still as obstacles, and the rest are ignored."""
        model, geoms = self._model, self._owner >= 0
        model.body_contype[_FIRST_OBJECT:] = solid * _OBJECT
        model.body_conaffinity[_FIRST_OBJECT:] = moving * (_FIXED | _OBJECT | _HAND)
        model.geom_contype[geoms] = model.body_contype[model.geom_bodyid[geoms]]
        model.geom_conaffinity[geoms] = model.body_conaffinity[model.geom_bodyid[geoms]]
        model.dof_armature[_HAND_JOINTS:] = np.repeat(~moving * _IMMOVABLE, 6)
        model.dof_M0[_HAND_JOINTS:] = self._inertia.ravel() + model.dof_armature[_HAND_JOINTS:]
        self._speeds[~moving] = 0

    def _drag(self, linear: float, angular: float) -> None:
        """Rates (1/s) at which objects slow down. The angular one stands in for rolling resistance."""
        self._model.dof_damping[_HAND_JOINTS:] = (self._least * np.repeat([linear, angular], 3)).ravel()

    def _step(self, steps: int) -> None:
        mujoco.mj_step(self._model, self._data, nstep=steps)

    def _contacts(self) -> np.ndarray:
        """(C, 2) objects in contact. The fingers are -2 and -1, the palm -4, and fixed things -5."""
        return self._owner[self._data.contact.geom]

    def settle(self, most_steps: int = 400) -> None:
        """With the hand away, let objects fall, slowed as if lowered by hand, until they lie still."""
        self._model.body_pos[1] = _PARKED
        self._data.qvel[:] = self._data.qfrc_applied[:] = self._data.qpos[:_HAND_JOINTS] = 0
        self._drag(8.0, 25.0)
        for _ in range(most_steps // 12 if len(self.poses) else 0):
            before = self.poses.copy()
            self._step(12)
            if (abs(self.poses - before) < [2e-4] * 3 + [3e-3] * 4).all():
                break
        pairs = self._contacts()
        self._pairs = pairs[(pairs >= 0).all(1)]

    def touching(self, chosen: np.ndarray) -> np.ndarray:
        """`chosen` (N,) bool, and the objects that touched them when the scene last settled."""
        near = chosen.copy()
        near[self._pairs[chosen[self._pairs].any(1)]] = True
        return near

    def close(self, T_world_tips: np.ndarray, width: float, friction: float) -> Outcome | None:
        """Put the hand there and close it until it stalls. None if there is something to lift."""
        model, data = self._model, self._data
        model.body_pos[1] = T_world_tips[:3, 3]
        mujoco.mju_mat2Quat(model.body_quat[1], T_world_tips[:3, :3].ravel())
        model.geom_friction[self._fingers, :2] = friction, friction * PAD_RADIUS
        data.qvel[:] = data.qacc_warmstart[:] = 0
        data.qpos[:_HAND_JOINTS] = 0, 0, 0, self._gripper.retreat(width), width / 2, width / 2
        data.qfrc_applied[:_HAND_JOINTS] = 0, 0, 0, 0, -GRIP_FORCE, -GRIP_FORCE
        self._drag(0.0, 8.0)
        self._feel_floor(self._gripper.tip_advance > 0)
        for _ in range(25):
            before = self._gap()
            self._step(8)
            if self._shut() or abs(self._gap() - before) < 2e-4:
                break
        self._feel_floor(False)
        if (self._contacts() < 0).all(1).any():  # advancing fingertips met the floor or a wall
            return Outcome.FIXED
        return Outcome.MISSED if self._shut() else None

    def _feel_floor(self, on: bool) -> None:
        self._model.geom_conaffinity[self._fingers] = self._model.body_conaffinity[_FINGER_BODIES] = _FIXED * on

    def _gap(self) -> float:
        return float(self._data.qpos[_FINGER_JOINTS].sum())

    def _shut(self) -> bool:
        return self._gap() < SHUT

    def gripped(self) -> np.ndarray:
        """The objects that the fingers touch; none unless both do."""
        pairs = np.sort(self._contacts(), axis=1)
        left, right = (pairs[(pairs[:, 0] == finger) & (pairs[:, 1] >= 0), 1] for finger in (-2, -1))
        return np.union1d(left, right) if len(left) and len(right) else left[:0]

    def lift(self, T_world_tips: np.ndarray, alone: bool) -> Outcome:
        """Rise while backing out, then shake. `alone` forgets the pile half way up, which is faster."""
        rotation = T_world_tips[:3, :3]
        way = np.array([0, 0, 1]) + rotation[:, 2] * min(rotation[2, 2], 0)
        push, quarter = way / way[2] * LIFT / (LIFT_STEPS / 2 * STEP) ** 2, LIFT_STEPS // 4
        moves = [(push, quarter), (push, quarter), (-push, quarter), (-push, quarter)]
        for shake in np.array([[0.8, 0, 0.6], [0, 0.8, 0.6]]) * SHAKE:
            moves += [(shake, 5), (-shake, 10), (shake, 5)]
        heights = self.poses[:, 2].copy()
        for index, (acceleration, steps) in enumerate(moves):
            self._data.qfrc_applied[:3] = _IMMOVABLE * acceleration @ rotation
            self._step(steps)
            if self._shut():
                return Outcome.DROPPED
            if alone and index == 1:
                carried = self.poses[:, 2] > heights + 0.02
                carried[self.gripped()] = True
                self.select(carried, carried)
        return Outcome.HELD
