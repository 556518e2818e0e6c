"""Monkey-patching functions of the `pybullet` module, on behalf of `patch_pybullet`."""

import gc
import math
import pkgutil
import sys
from collections.abc import Callable, Collection, Mapping
from types import BuiltinFunctionType, ModuleType
from typing import Any

import pybullet

_CHANGE_VISUAL_SHAPE_PARAMETERS = (
    "objectUniqueId linkIndex shapeIndex textureUniqueId rgbaColor specularColor flags "
    "physicsClientId"
)
# For each PyBullet function that can be replaced: its parameter names in order, split by spaces.
# Those of `connect` and `setPhysicsEngineParameter` stop after the last one that the patch needs.
_PARAMETER_NAMES_BY_FUNCTION = {
    "connect": "",
    "disconnect": "physicsClientId",
    "resetSimulation": "flags physicsClientId",
    "setAdditionalSearchPath": "path physicsClientId",
    "loadPlugin": "pluginPath postFix physicsClientId",
    "executePluginCommand": "pluginUniqueId textArgument intArgs floatArgs physicsClientId",
    "syncBodyInfo": "physicsClientId",
    "removeBody": "bodyUniqueId physicsClientId",
    "resetBasePositionAndOrientation": "bodyUniqueId posObj ornObj physicsClientId",
    "loadTexture": "textureFilename physicsClientId",
    "loadURDF": "fileName basePosition baseOrientation useMaximalCoordinates useFixedBase flags "
    "globalScaling physicsClientId",
    "loadSDF": "sdfFileName useMaximalCoordinates globalScaling physicsClientId",
    "loadMJCF": "mjcfFileName flags useMultiBody physicsClientId",
    "changeVisualShape": _CHANGE_VISUAL_SHAPE_PARAMETERS,
    "resetVisualShapeData": _CHANGE_VISUAL_SHAPE_PARAMETERS,  # another name for the same function
    "loadSoftBody": "fileName basePosition baseOrientation scale mass collisionMargin "
    "useMassSpring useBendingSprings useNeoHookean springElasticStiffness springDampingStiffness "
    "springDampingAllDirections springBendingStiffness NeoHookeanMu NeoHookeanLambda "
    "NeoHookeanDamping frictionCoeff useFaceContact useSelfCollision repulsionStiffness "
    "simFileName physicsClientId",
    "createVisualShapeArray": "shapeTypes radii halfExtents lengths fileNames meshScales "
    "planeNormals flags rgbaColors visualFramePositions visualFrameOrientations physicsClientId",
    "createCollisionShapeArray": "shapeTypes radii halfExtents lengths fileNames meshScales "
    "planeNormals flags collisionFramePositions collisionFrameOrientations physicsClientId",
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
# The `getCameraImage` flag with which PyBullet leaves the segmentation mask unfilled.
NO_MASK_FLAG: int = pybullet.ER_NO_SEGMENTATION_MASK
# The `changeVisualShape` flag that makes a soft body's back faces visible.
DOUBLE_SIDED_FLAG: int = pybullet.VISUAL_SHAPE_DOUBLE_SIDED
# The `createMultiBody` flags that change how the links are numbered.
LINK_ORDER_FLAGS: int = pybullet.URDF_MAINTAIN_LINK_ORDER | pybullet.URDF_MERGE_FIXED_LINKS
HAS_NUMPY = bool(pybullet.isNumpyEnabled())  # whether PyBullet returns images as NumPy arrays

# An original function is referred to by its replacement, by the copy that Python keeps of an
# extension module's names, and by the argument of `sys.getrefcount`.
_EXPECTED_REFERENCE_COUNT = 3
# A quaternion whose length is this close to 1 displaces a link by at most 1 mm a metre. That admits
# the commonly typed (0, 0, 0.707, 0.707).
_UNIT_LENGTH_TOLERANCE = 0.0005


class Call:
    """One intercepted call to a PyBullet function."""

    def __init__(self, function: "_ReplacementFunction", positional: Any, keywords: Any) -> None:
        self._function = function
        self._positional = positional
        self._keywords = keywords
        # The call's arguments by parameter name, whether passed by position or by keyword.
        self.arguments: dict[str, Any] = dict(zip(function.parameters, positional), **keywords)
        self.client = self.arguments.get("physicsClientId", 0)

    @property
    def is_well_formed(self) -> bool:
        """False if any argument is unknown, surplus or given twice."""
        argument_count = len(self._positional) + len(self._keywords)
        are_names_known = self.arguments.keys() <= self._function.parameters.keys()
        return are_names_known and len(self.arguments) == argument_count

    def call_original(self) -> Any:
        """Call PyBullet's original function with the intercepted arguments; return its result."""
        return self._function.__wrapped__(*self._positional, **self._keywords)

    def call_original_with(self, keywords: dict[str, Any]) -> Any:
        """Call PyBullet's original function with only these arguments; return its result."""
        return self._function.__wrapped__(**keywords)


class _ReplacementFunction:
    """A stand-in for a PyBullet function that passes every call to a handler.

    It pretends to be a built-in function, because a `BulletClient` adds its `physicsClientId` only
    to calls of built-in functions.
    """

    def __init__(self, name: str) -> None:
        self.__name__ = self.__qualname__ = name
        self.__wrapped__: Callable[..., Any] = getattr(pybullet, name)
        self.__doc__ = self.__wrapped__.__doc__
        self.parameters = dict.fromkeys(_PARAMETER_NAMES_BY_FUNCTION[name].split())
        self.handler: Callable[[Call], Any] = Call.call_original

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return BuiltinFunctionType

    def __call__(self, *positional: Any, **keywords: Any) -> Any:
        return self.handler(Call(self, positional, keywords))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle this object by name, as a reference to the function in the `pybullet` module."""
        return pkgutil.resolve_name, (f"pybullet:{self.__name__}",)


class _BaseResetReplacement(_ReplacementFunction):
    """Stands in for `resetBasePositionAndOrientation`, and handles only non-unit quaternions.

    Programs reset hundreds of bodies for each frame, and a handler costs thrice the call itself.
    """

    def __call__(self, *positional: Any, **keywords: Any) -> Any:
        try:
            x, y, z, w = positional[2] if len(positional) > 2 else keywords["ornObj"]
            is_unit = abs(math.hypot(x, y, z, w) - 1) <= _UNIT_LENGTH_TOLERANCE
        except (TypeError, ValueError, KeyError):  # PyBullet raises its own error for these.
            is_unit = False
        if is_unit:
            return self.__wrapped__(*positional, **keywords)
        return super().__call__(*positional, **keywords)


_REPLACEMENT_CLASSES = {"resetBasePositionAndOrientation": _BaseResetReplacement}
# Each function keeps one replacement for the life of the process. So a replacement that a program
# kept from an earlier patch works again under a later one.
_replacements: dict[str, _ReplacementFunction] = {}


def replace_functions(
    handlers: Mapping[str, Callable[[Call], Any]], in_all_modules: bool = False
) -> Callable[[], None]:
    """Route the calls of each named PyBullet function to its handler. Return an undo function.

    With `in_all_modules`, the copies that `from pybullet import ...` has made are replaced too.
    After the undo, a replacement that a program has kept calls PyBullet's original function.
    """
    for name, handler in handlers.items():
        kept = _replacements.get(name)
        if kept is None or kept.__wrapped__ is not getattr(pybullet, name):
            _replacements[name] = _REPLACEMENT_CLASSES.get(name, _ReplacementFunction)(name)
        _replacements[name].handler = handler
    modules = list(sys.modules.values()) if in_all_modules else [pybullet]
    replaced = []
    for module in modules:
        if type(module) is ModuleType:  # Reading a lazy module's names would import it.
            namespace = vars(module)
            for name in handlers.keys() & namespace.keys():
                if namespace[name] is _replacements[name].__wrapped__:
                    namespace[name] = _replacements[name]
                    replaced.append((namespace, name))

    def undo() -> None:
        for name in handlers:
            _replacements[name].handler = Call.call_original
        for namespace, name in replaced:
            if namespace.get(name) is _replacements[name]:
                namespace[name] = _replacements[name].__wrapped__

    return undo


def bypassable_functions(names: Collection[str]) -> list[str]:
    """Return those of the replaced functions whose originals the program can still call.

    The program may have stored a function in a variable or an attribute before it was replaced.
    Such a reference shows only in the function's reference count.
    """

    def referenced_elsewhere() -> list[str]:
        return [
            name
            for name in names
            if sys.getrefcount(_replacements[name].__wrapped__) > _EXPECTED_REFERENCE_COUNT
        ]

    if referenced_elsewhere():
        gc.collect()  # The references may be from objects that are no longer in use.
    return referenced_elsewhere()
