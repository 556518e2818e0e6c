"""Monkey-patching functions of the `pybullet` module, on behalf of `patch_pybullet`."""

import pkgutil
from collections.abc import Callable
from types import BuiltinFunctionType
from typing import Any

import pybullet

# For each PyBullet function that can be replaced: its parameter names in order, split by spaces.
_PARAMETER_NAMES_BY_FUNCTION = {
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
# The `getCameraImage` flag that adds link indices to the body ids in the segmentation mask.
LINK_INDEX_FLAG: int = pybullet.ER_SEGMENTATION_MASK_OBJECT_AND_LINKINDEX
# The `getCameraImage` flag that projects textures onto the scene, as a slide projector would.
PROJECTIVE_TEXTURE_FLAG: int = pybullet.ER_USE_PROJECTIVE_TEXTURE
HAS_NUMPY = bool(pybullet.isNumpyEnabled())  # whether PyBullet returns images as NumPy arrays


class Call:
    """One intercepted call to a PyBullet function."""

    def __init__(
        self, name: str, original: Callable[..., Any], positional: Any, keywords: Any
    ) -> None:
        self._original = original
        self._positional = positional
        self._keywords = keywords
        parameters = _PARAMETER_NAMES_BY_FUNCTION[name].split()
        # The call's arguments by parameter name, whether passed by position or by keyword.
        self.arguments: dict[str, Any] = dict(zip(parameters, positional)) | keywords
        are_names_known = self.arguments.keys() <= set(parameters)
        argument_count = len(positional) + len(keywords)
        # A call is ill formed if any argument is unknown, surplus or given twice.
        self.is_well_formed = are_names_known and len(self.arguments) == argument_count
        self.client = self.arguments.get("physicsClientId", 0)

    def call_original(self) -> Any:
        """Call PyBullet's original function with the intercepted arguments; return its result."""
        return self._original(*self._positional, **self._keywords)

    def call_original_with(self, keywords: dict[str, Any]) -> Any:
        """Call PyBullet's original function with only these arguments; return its result."""
        return self._original(**keywords)


class _ReplacementFunction:
    """A stand-in for a PyBullet function that passes every call to a handler.

    It pretends to be a built-in function, because a `BulletClient` adds its `physicsClientId` only
    to calls of built-in functions.
    """

    def __init__(self, name: str, handler: Callable[[Call], Any]) -> None:
        self.__name__ = self.__qualname__ = name
        self.__wrapped__: Callable[..., Any] = getattr(pybullet, name)
        self.__doc__ = self.__wrapped__.__doc__
        self.handler = handler

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return BuiltinFunctionType

    def __call__(self, *positional: Any, **keywords: Any) -> Any:
        return self.handler(Call(self.__name__, self.__wrapped__, positional, keywords))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle this object by name, as a reference to the function in the `pybullet` module."""
        return pkgutil.resolve_name, (f"pybullet:{self.__name__}",)


def replace_function(name: str, handler: Callable[[Call], Any]) -> Callable[[], None]:
    """Route every call of `pybullet.<name>` to `handler`, and return a function that undoes this.

    After the undo, any reference to the replacement that a program has kept calls PyBullet's
    original function directly.
    """
    replacement = _ReplacementFunction(name, handler)
    setattr(pybullet, name, replacement)

    def undo() -> None:
        replacement.handler = Call.call_original
        if getattr(pybullet, name) is replacement:
            setattr(pybullet, name, replacement.__wrapped__)

    return undo
