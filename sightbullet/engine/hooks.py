"""Replacing functions of the `pybullet` module, for `patch_pybullet`."""

import pkgutil
from collections.abc import Callable
from types import BuiltinFunctionType
from typing import Any

import pybullet

# The parameters of each function that may be replaced, in order.
_PARAMETERS = {
    "connect": "",
    "disconnect": "physicsClientId",
    "resetSimulation": "flags physicsClientId",
    "setAdditionalSearchPath": "path physicsClientId",
    "loadPlugin": "pluginPath postFix physicsClientId",
    "removeBody": "bodyUniqueId physicsClientId",
    "loadTexture": "textureFilename physicsClientId",
    "loadURDF": "fileName basePosition baseOrientation useMaximalCoordinates useFixedBase flags "
    "globalScaling physicsClientId",
    "loadSDF": "sdfFileName useMaximalCoordinates globalScaling physicsClientId",
    "loadMJCF": "mjcfFileName flags useMultiBody physicsClientId",
    "changeVisualShape": "objectUniqueId linkIndex shapeIndex textureUniqueId rgbaColor "
    "specularColor flags physicsClientId",
    "createVisualShape": "shapeType radius halfExtents length fileName meshScale planeNormal flags "
    "rgbaColor specularColor visualFramePosition visualFrameOrientation vertices indices normals "
    "uvs physicsClientId",
    "createCollisionShape": "shapeType radius halfExtents height fileName meshScale planeNormal "
    "flags collisionFramePosition collisionFrameOrientation vertices indices "
    "heightfieldTextureScaling heightfieldData numHeightfieldRows numHeightfieldColumns "
    "replaceHeightfieldIndex physicsClientId",
    "createMultiBody": "baseMass baseCollisionShapeIndex baseVisualShapeIndex basePosition "
    "baseOrientation baseInertialFramePosition baseInertialFrameOrientation linkMasses "
    "linkCollisionShapeIndices linkVisualShapeIndices linkPositions linkOrientations "
    "linkInertialFramePositions linkInertialFrameOrientations linkParentIndices linkJointTypes "
    "linkJointAxis useMaximalCoordinates flags batchPositions physicsClientId",
    "setPhysicsEngineParameter": "fixedTimeStep numSolverIterations useSplitImpulse "
    "splitImpulsePenetrationThreshold numSubSteps collisionFilterMode contactBreakingThreshold "
    "maxNumCmdPer1ms enableFileCaching",
    "getCameraImage": "width height viewMatrix projectionMatrix lightDirection lightColor "
    "lightDistance shadow lightAmbientCoeff lightDiffuseCoeff lightSpecularCoeff renderer flags "
    "projectiveTextureView projectiveTextureProj physicsClientId",
}
LINK_IDS: int = pybullet.ER_SEGMENTATION_MASK_OBJECT_AND_LINKINDEX
PROJECTIVE_TEXTURE: int = pybullet.ER_USE_PROJECTIVE_TEXTURE
HAS_NUMPY = bool(pybullet.isNumpyEnabled())


class Call:
    """One call of a replaced function. `given` has its arguments by name."""

    def __init__(self, name: str, real: Callable[..., Any], arguments: Any, options: Any) -> None:
        self._real, self._arguments, self._options = real, arguments, options
        names = _PARAMETERS[name].split()
        self.given: dict[str, Any] = dict(zip(names, arguments)) | options
        self.is_well_formed = self.given.keys() <= {*names} and len(self.given) == len(
            arguments
        ) + len(options)
        self.client = self.given.get("physicsClientId", 0)

    def proceed(self) -> Any:
        """What the engine makes of it."""
        return self._real(*self._arguments, **self._options)

    def proceed_with(self, options: dict[str, Any]) -> Any:
        """The same, with other arguments."""
        return self._real(**options)


class _Replacement:
    """It passes for a builtin, since a `BulletClient` adds its id only to calls of those."""

    def __init__(self, name: str, answer: Callable[[Call], Any]) -> None:
        self.__name__ = self.__qualname__ = name
        self.__wrapped__: Callable[..., Any] = getattr(pybullet, name)
        self.__doc__, self.answer = self.__wrapped__.__doc__, answer

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return BuiltinFunctionType

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.answer(Call(self.__name__, self.__wrapped__, arguments, options))

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (f"pybullet:{self.__name__}",)


def replace(name: str, answer: Callable[[Call], Any]) -> Callable[[], None]:
    """Returns what undoes it. A reference that a program has kept then goes straight through."""
    replacement = _Replacement(name, answer)
    setattr(pybullet, name, replacement)

    def undo() -> None:
        replacement.answer = Call.proceed
        if getattr(pybullet, name) is replacement:
            setattr(pybullet, name, replacement.__wrapped__)

    return undo
