"""The `sightbullet` command."""

import argparse
import gc
import json
import os
import signal
import sys
import warnings
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from threading import Timer
from types import FrameType
from typing import Any, BinaryIO

from tqdm import tqdm, trange

from sightbullet.demo.app import Demo
from sightbullet.demo.recording import Photographer, Recording
from sightbullet.errors import DisconnectedError, SightBulletError
from sightbullet.scene import loading
from sightbullet.sight.coverage import Coverage, map_coverage, write_plot
from sightbullet.simulation.simulation import Simulation
from sightbullet.support.internals import internal
from sightbullet.support.picture_files import picture_file
from sightbullet.version import __version__

HEADLESS_STEPS, RECORDED_STEPS = 3600, 600


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a whole number from 0; got {text!r}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("sightbullet", description="Watch creatures hunt by sight.")
    add = parser.add_argument
    add("scene", nargs="?", default="arena", metavar="SCENE", help="a shipped name or a TOML file")
    add("--direct", action="store_true", help="run headless, as fast as possible")
    add("--steps", type=_count, metavar="N", help=f"of 1/60 s (headless: {HEADLESS_STEPS})")
    add("--seed", type=_count, default=0, metavar="N", help="the same seed gives the same run")
    add("--json", action="store_true", help="print the summary as one JSON object")
    add("--record", metavar="FILE", help="run headless, and write a .gif, or the end as a .png")
    add("--inset", action="store_true", help="with --record, add the first creature's camera view")
    add("--belief", action="store_true", help="with --record, tint where it thinks prey may be")
    add("--coverage", metavar="FILE", help="plot, as a .png, the floor that the creatures see")
    add("--list", action="store_true", help="list the shipped scenes")
    add("--version", action="version", version=f"sightbullet {__version__}")
    return parser


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    outputs = [os.path.realpath(p) for p in (options.record, options.coverage) if p is not None]
    if len(set(outputs)) < len(outputs):
        parser.error("--record and --coverage must name different files")
    for flag in ("inset", "belief"):
        if getattr(options, flag) and options.record is None:
            parser.error(f"--{flag} needs --record")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    gc.set_threshold(100_000)  # at the default, collecting takes a tenth of the time of compiling
    warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
    # The engine chatters on the C library's stdout, even at exit, so ours moves out of its way.
    stdout = os.dup(1)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        try:
            text, status = (_listing(options.json), 0) if options.list else _run(options)
        except SightBulletError as error:
            _say(str(error))
            sys.exit(2)
        except KeyboardInterrupt:
            sys.exit(130)
    with suppress(BrokenPipeError), open(stdout, "w") as file:
        print(text, file=file)
    sys.exit(status)


def _stop(number: int, frame: FrameType | None) -> None:
    """Ends the run by an exception, so that drafts are removed."""
    if frame and frame.f_globals.get("__name__", "").startswith("numba"):
        # An exception inside a kernel's call becomes a SystemError, so signal again shortly.
        Timer(0.005, signal.raise_signal, [number]).start()
    else:
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


def _say(text: str) -> None:
    tqdm.write(f"sightbullet: {text}", sys.stderr)


def _listing(as_json: bool) -> str:
    about = {name: path.read_text().splitlines()[0][2:] for name, path in loading.shipped().items()}
    return json.dumps(about) if as_json else "\n".join(f"{n:10} {a}" for n, a in about.items())


def _run(options: argparse.Namespace) -> tuple[str, int]:
    """The summary, and the exit status."""
    summary: dict[str, Any] = {}
    status = 0
    try:
        with ExitStack() as stack:
            film, plot = (
                None if path is None else stack.enter_context(picture_file(path, *suffixes))
                for path, *suffixes in (
                    (options.record, ".gif", ".png"),
                    (options.coverage, ".png"),
                )
            )
            has_window = not (options.direct or film or plot)
            if has_window:
                _say(f"loading {options.scene}...")
            sim = stack.enter_context(Simulation.open(options.scene, seed=options.seed))
            stack.callback(lambda: summary.update(_summary(options, sim) | summary))
            if not (has_window and _show(sim, options.steps)):
                default = RECORDED_STEPS if film else 0 if plot else HEADLESS_STEPS
                _run_headless(
                    sim, default if options.steps is None else options.steps, film, options
                )
            if plot:
                coverage = _coverage(sim)
                write_plot(coverage, plot, Path(loading.name_of(options.scene)).stem)
                summary["coverage"] = round(coverage.share, 4)
    except KeyboardInterrupt:
        if not summary:
            raise
        status = 130
    return json.dumps(summary) if options.json else _in_words(summary), status


def _run_headless(
    sim: Simulation, steps: int, film: BinaryIO | None, options: argparse.Namespace
) -> None:
    photographer = Photographer(sim, options.inset, options.belief)
    recording = Recording(photographer, steps)
    is_gif = film and options.record.lower().endswith(".gif")
    for step in trange(steps + 1, unit="step", leave=False, disable=None, delay=1):
        if step:
            sim.step()
        if is_gif:
            recording.watch(step)
    if film and is_gif:
        recording.save(film)
    elif film:
        photographer.take().save(film, "PNG")


def _show(sim: Simulation, steps: int | None) -> bool:
    """False if there is no display."""
    try:
        demo = Demo(sim)
    except DisconnectedError as error:
        _say(f"{error}, so this run is headless.")
        return False
    with suppress(KeyboardInterrupt):
        demo.run(steps)
    return True


def _coverage(sim: Simulation) -> Coverage:
    (width, depth), height = internal(sim).scene.arena.size, sim.creatures[0].pose.position[2]
    grid = (-width / 2, -depth / 2, width / 2, depth / 2), height, max(width, depth) / 300
    maps = [
        map_coverage(sight, [c.eye for c in sim.creatures if c.sight is sight], *grid)
        for sight in dict.fromkeys(creature.sight for creature in sim.creatures)
    ]
    eyes = tuple(eye for one in maps for eye in one.eyes)
    return replace(maps[0], eyes=eyes, counts=sum((m.counts for m in maps[1:]), maps[0].counts))


def _summary(options: argparse.Namespace, sim: Simulation) -> dict[str, Any]:
    creatures = [
        {
            "state": "manual" if creature.command else creature.state,
            "position": [round(value, 4) for value in creature.pose.position],
            "catches": creature.catches,
        }
        for creature in sim.creatures
    ]
    return {
        "scene": options.scene,
        "steps": sim.steps,
        "seed": options.seed,
        "time": round(sim.time, 4),
        "sightings": sim.sightings,
        "catches": sim.catches,
        "max_bend_deg": round(sim.max_bend_deg, 4),
        "creatures": creatures,
    }


def _in_words(summary: dict[str, Any]) -> str:
    text = (
        "{scene}, seed {seed}: {steps} steps, {time:.1f} s\n"
        "  sightings     {sightings}\n"
        "  catches       {catches}\n"
        "  largest bend  {max_bend_deg:.1f} deg"
    )
    return (text + "\n  floor seen    {coverage:.1%}" * ("coverage" in summary)).format(**summary)
