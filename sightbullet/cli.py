"""The `sightbullet` command."""

import argparse
import gc
import json
import os
import signal
import sys
import time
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
from sightbullet.precompile import pool, workloads
from sightbullet.scene import loading
from sightbullet.sight.coverage import Coverage, map_coverage, write_coverage_plot
from sightbullet.simulation.simulation import Simulation
from sightbullet.support.internals import internal
from sightbullet.support.picture_files import picture_file
from sightbullet.version import __version__

_DEFAULT_HEADLESS_STEPS = 3600  # one minute of simulated time
_DEFAULT_RECORDING_STEPS = 600  # ten seconds, which keeps a GIF small
_COVERAGE_CELLS_PER_SIDE = 300  # along the arena's longer side
_CTRL_C_EXIT_STATUS = 130  # the shell's exit status for Ctrl-C


def _parse_whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a whole number from 0; got {text!r}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("sightbullet", description="Watch creatures hunt by sight.")
    add = parser.add_argument
    add("scene", nargs="?", default="arena", metavar="SCENE", help="a shipped name or a TOML file")
    add("--direct", action="store_true", help="run headless, as fast as possible")
    add(
        "--steps",
        type=_parse_whole_number,
        metavar="N",
        help=f"steps of 1/60 s (headless: {_DEFAULT_HEADLESS_STEPS})",
    )
    add(
        "--seed",
        type=_parse_whole_number,
        default=0,
        metavar="N",
        help="the same seed gives the same run",
    )
    add("--json", action="store_true", help="print the summary as one JSON object")
    add("--record", metavar="FILE", help="run headless; write a .gif, or the last frame as a .png")
    add("--inset", action="store_true", help="with --record, add the first creature's camera view")
    add("--belief", action="store_true", help="with --record, tint where prey are believed to be")
    add("--coverage", metavar="FILE", help="plot, as a .png, the floor that the creatures see")
    add("--list", action="store_true", help="list the shipped scenes")
    add("--compile", action="store_true", help="compile and cache all the library's code, and exit")
    add("--version", action="version", version=f"sightbullet {__version__}")
    return parser


def _parse_options() -> argparse.Namespace:
    parser = _parser()
    options = parser.parse_args()
    outputs = [os.path.realpath(p) for p in (options.record, options.coverage) if p is not None]
    if len(set(outputs)) < len(outputs):
        parser.error("--record and --coverage must name different files")
    for flag in ("inset", "belief"):
        if getattr(options, flag) and options.record is None:
            parser.error(f"--{flag} needs --record")
    if options.compile and (outputs or options.list):
        parser.error("--compile cannot be combined with --record, --coverage or --list")
    return options


def main() -> None:
    options = _parse_options()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _raise_on_signal)
    gc.set_threshold(pool.ALLOCATIONS_PER_GARBAGE_COLLECTION)
    warnings.showwarning = lambda message, *_, **__: _print_to_stderr(f"warning: {message}")
    # PyBullet prints to file descriptor 1, even at exit. So that descriptor is sent to the null
    # device, and our own output goes to a duplicate of the original.
    stdout = os.dup(1)
    with open(os.devnull, "w") as null_device:
        os.dup2(null_device.fileno(), 1)
    status = 0
    try:
        if options.list:
            text = _list_shipped_scenes(options.json)
        elif options.compile:
            text = _compile_all_kernels(options.json)
        else:
            text, status = _run_scene(options)
    except SightBulletError as error:
        _print_to_stderr(str(error))
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(_CTRL_C_EXIT_STATUS)
    with suppress(BrokenPipeError), open(stdout, "w") as file:
        print(text, file=file)
    sys.exit(status)


def _raise_on_signal(number: int, frame: FrameType | None) -> None:
    """Turn a signal into an exception, so that unfinished output files are removed."""
    if frame and frame.f_globals.get("__name__", "").startswith("numba"):
        # Numba would turn an exception raised here into a SystemError, so retry the signal soon.
        Timer(0.005, signal.raise_signal, [number]).start()
    else:
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


def _print_to_stderr(text: str) -> None:
    tqdm.write(f"sightbullet: {text}", sys.stderr)


def _list_shipped_scenes(as_json: bool) -> str:
    """List the scenes that ship with sightbullet, each described by its file's first line."""
    descriptions = {
        name: path.read_text().splitlines()[0].removeprefix("# ")
        for name, path in loading.shipped_scenes().items()
    }
    if as_json:
        return json.dumps(descriptions)
    return "\n".join(f"{name:10} {text}" for name, text in descriptions.items())


def _compile_all_kernels(as_json: bool) -> str:
    start = time.monotonic()
    pool.compile_everything()
    seconds = round(time.monotonic() - start, 1)
    if as_json:
        return json.dumps({"seconds": seconds})
    return f"everything is compiled and cached, after {seconds:.0f} s"


def _run_scene(options: argparse.Namespace) -> tuple[str, int]:
    """Run a scene, and return the summary to print and the exit status."""
    summary: dict[str, Any] = {}
    status = 0
    try:
        with ExitStack() as stack:
            recording_file = plot_file = None
            if options.record is not None:
                recording_file = stack.enter_context(picture_file(options.record, ".gif", ".png"))
            if options.coverage is not None:
                plot_file = stack.enter_context(picture_file(options.coverage, ".png"))
            wants_window = not (options.direct or recording_file or plot_file)
            if wants_window:
                _print_to_stderr(f"loading {options.scene}...")
            sim = _open_scene_while_compiling(options, stack)
            # Write the summary on leaving the block, so that there is one even after Ctrl-C.
            stack.callback(lambda: summary.update(_summarize_run(options, sim) | summary))
            was_shown = wants_window and _run_in_window(sim, options.steps)
            if not was_shown:
                _run_headless(sim, _headless_step_count(options), recording_file, options)
            if plot_file:
                coverage = _map_sight_coverage(sim)
                write_coverage_plot(
                    coverage, plot_file, Path(loading.display_name(options.scene)).stem
                )
                summary["coverage"] = round(coverage.share, 4)
    except KeyboardInterrupt:
        if not summary:
            raise
        status = _CTRL_C_EXIT_STATUS
    return json.dumps(summary) if options.json else _format_summary(summary), status


def _open_scene_while_compiling(options: argparse.Namespace, stack: ExitStack) -> Simulation:
    """Open the scene, while other cores compile any uncached kernels that running it will need."""
    wanted = workloads.FOR_A_SCENE if options.record is None else workloads.FOR_A_RECORDING
    with pool.compiling_in_background(wanted):
        return stack.enter_context(Simulation.open(options.scene, seed=options.seed))


def _headless_step_count(options: argparse.Namespace) -> int:
    if options.steps is not None:
        return int(options.steps)
    if options.record is not None:
        return _DEFAULT_RECORDING_STEPS
    return _DEFAULT_HEADLESS_STEPS if options.coverage is None else 0


def _run_headless(
    sim: Simulation, steps: int, recording_file: BinaryIO | None, options: argparse.Namespace
) -> None:
    photographer = Photographer(sim, options.inset, options.belief)
    recording = Recording(photographer, steps)
    is_gif = recording_file and options.record.lower().endswith(".gif")
    for step in trange(steps + 1, unit="step", leave=False, disable=None, delay=1):
        if step:
            sim.step()
        if is_gif:
            recording.add_frame_if_due(step)
    if recording_file and is_gif:
        recording.save(recording_file)
    elif recording_file:
        photographer.take().save(recording_file, "PNG")


def _run_in_window(sim: Simulation, steps: int | None) -> bool:
    """Run the scene in a window. Returns False, with no step taken, if there is no display."""
    try:
        demo = Demo(sim)
    except DisconnectedError as error:
        _print_to_stderr(f"{error}, so this run is headless.")
        return False
    with suppress(KeyboardInterrupt):
        demo.run(steps)
    return True


def _map_sight_coverage(sim: Simulation) -> Coverage:
    """Map which parts of the arena the creatures can see, at the first creature's head height."""
    width, depth = internal(sim).scene.arena.size
    area = -width / 2, -depth / 2, width / 2, depth / 2
    height = sim.creatures[0].pose.position[2]
    cell = max(width, depth) / _COVERAGE_CELLS_PER_SIDE
    maps = []
    for sight in dict.fromkeys(creature.sight for creature in sim.creatures):
        eyes = [creature.eye for creature in sim.creatures if creature.sight is sight]
        maps.append(map_coverage(sight, eyes, area, height, cell))
    all_eyes = tuple(eye for coverage in maps for eye in coverage.eyes)
    counts = sum((coverage.counts for coverage in maps[1:]), maps[0].counts)
    return replace(maps[0], eyes=all_eyes, counts=counts)


def _summarize_run(options: argparse.Namespace, sim: Simulation) -> dict[str, Any]:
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


def _format_summary(summary: dict[str, Any]) -> str:
    template = (
        "{scene}, seed {seed}: {steps} steps, {time:.1f} s\n"
        "  sightings     {sightings}\n"
        "  catches       {catches}\n"
        "  largest bend  {max_bend_deg:.1f} deg"
    )
    if "coverage" in summary:
        template += "\n  floor seen    {coverage:.1%}"
    return template.format(**summary)
