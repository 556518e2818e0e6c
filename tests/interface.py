"""The public interface, a line for each promise: python -m tests.interface"""

import dataclasses
import inspect
import re

import sightbullet as sb
from sightbullet import cli, rl

# These have no public constructor.
MADE_BY_US = (
    sb.Hits,
    sb.Image,
    sb.Patch,
    sb.Prey,
    sb.Simulation,
    sb.Snapshot,
    sb.Sweep,
    sb.View,
    sb.Views,
)


def instances():
    """Of the classes that set attributes in `__init__`."""
    with sb.Simulation.open("minimal") as sim:
        bodies = [kind(sim.world, sb.Chain()) for kind in (sb.DynamicBody, sb.CrawlingBody)]
        bodies.append(sb.PosedBody(sim.world, sb.Chain()))
        creature, prey = sim.creatures[0], sim.prey[0]
        image = sb.Camera(sim.world, sb.Frustum(), 2, 2).capture(creature.eye)
        return [
            sim,
            creature,
            creature.view,
            creature.controller,
            prey,
            prey.controller,
            image,
            *bodies,
        ]


def public():
    """(dotted name, object) for every export, and every member that this project defines."""
    for module in (sb, rl):
        for name in module.__all__:
            thing, path = getattr(module, name), f"{module.__name__}.{name}"
            yield path, thing
            ours = [c for c in getattr(thing, "__mro__", ()) if c.__module__.startswith("sightb")]
            for member in {name for kind in ours for name in vars(kind) if name[0] != "_"}:
                yield f"{path}.{member}", getattr(thing, member)


def described(path, thing):
    if isinstance(thing, type) and issubclass(thing, Exception | str):
        return f"{path} is a {', '.join(base.__name__ for base in thing.__bases__)}"
    if isinstance(thing, property):
        return path + " (settable)" * bool(thing.fset)
    if not callable(thing) or thing in MADE_BY_US:
        return path
    given = inspect.signature(thing).parameters.values()
    bare = [one.replace(annotation=one.empty) for one in given if one.name != "self"]
    return f"{path}{inspect.Signature(bare)}"


def promises():
    lines = [described(path, thing) for path, thing in public()]
    for path, thing in public():
        fields = dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ()
        lines += [f"{path}.{field.name}" for field in fields]
    for thing in instances():
        lines += [f"sightbullet.{type(thing).__name__}.{name}" for name in vars(thing)]
    lines += [f"flag {flag}" for flag in re.findall(r"--\w+", cli._parser().format_usage())]
    return sorted({line for line in lines if not re.search(r"\._[a-z]", line)})


if __name__ == "__main__":
    print("\n".join(promises()))
