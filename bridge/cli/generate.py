"""render, continue and inpaint."""

import argparse
import re
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from ...sessions.lyrics import read_lyrics
from ...sessions.request import (
    MAX_FILL_S,
    MAX_TAKES,
    MIN_SPAN_S,
    Line,
    Quality,
    Request,
    Settings,
)
from ..client import Client
from ..home import Home
from ..protocol import validated
from .options import Commands, add_command, add_hardware_options, add_model_option, number_between
from .output import print_json, report_job, say
from .styles import add_style_options, read_style_options

_TIME = r"(?:(\d{1,4}):)?(\d{1,6}(?:\.\d*)?|\.\d+)s?"


def _time_range(text: str) -> tuple[float, float]:
    match = re.fullmatch(rf"\s*{_TIME}\s*[-–]\s*{_TIME}\s*", text)
    if not match:
        raise argparse.ArgumentTypeError("write it as START-END, in seconds (30-38.5) or minutes (1:05-1:12)")
    start_min, start_s, end_min, end_s = map(float, match.groups("0"))
    if 60 * start_min + start_s >= 60 * end_min + end_s:
        raise argparse.ArgumentTypeError("it must end after it starts")
    return 60 * start_min + start_s, 60 * end_min + end_s


def _completed(request: Request, args: argparse.Namespace) -> Request:
    from ...sessions.frames import steady_beats_s

    assert request.output
    lyrics: list[Line] | None = read_lyrics(args.lyrics) if args.lyrics else None
    if lyrics == []:
        say(f"Note: {args.lyrics} holds no words, so none are asked for.")
    styles, avoid = read_style_options(args, request.rate_hz)
    return replace(
        request,
        lyrics=lyrics,
        styles=styles,
        avoid=avoid,
        beats_s=steady_beats_s(args.bpm) if args.bpm else [],
        settings=Settings(
            args.model, args.seed, args.steps, args.quality, args.precision, args.device, args.takes
        ),
        output=replace(request.output, overwrite=args.overwrite),
    )


def run_command(request: Request, args: argparse.Namespace) -> int:
    """For a command that has the delivery options."""
    from ...sessions.edits import check_files
    from ...sessions.stores import Stores
    from ..running import run_request

    home, priority = Home.find(), "batch" if args.batch else "interactive"
    # What can be refused without loading a model is refused at once.
    check_files(validated(request), Stores(home.takes))
    if not args.no_wait:
        return report_job(run_request(request, home, priority), args.json)
    client = Client(home)
    if not client.is_running():
        say("Starting a daemon to hold the job. `punchin stop` ends it.")
    job = client.submit(request, priority)
    print_json(job) if args.json else print(job.id)
    return 0


def _generate(request: Request, args: argparse.Namespace) -> int:
    return run_command(_completed(request, args), args)


def _render(args: argparse.Namespace) -> int:
    from ...sessions import edits

    return _generate(edits.render(args.seconds, args.out), args)


def _continue(args: argparse.Namespace) -> int:
    from ...sessions import edits

    return _generate(edits.extend(args.song, args.seconds, args.out, args.before), args)


def _inpaint(args: argparse.Namespace) -> int:
    from ...sessions import edits

    return _generate(edits.inpaint(args.song, args.range, args.out), args)


def add_delivery_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--seed", type=number_between(0, (1 << 63) - 1, int))
    add("--takes", type=number_between(1, MAX_TAKES, int), default=1, help="how many, each with its own seed")
    add("--overwrite", action="store_true", help="replace --out even if Punchin did not make it")
    add("--no-wait", action="store_true", help="queue the job on the daemon and print its id")
    add("--batch", action="store_true", help="let other jobs go ahead of this one")


def add_commands(commands: Commands) -> None:
    render = add_command(commands, "render", _render, "make a new song or section")
    extend = add_command(commands, "continue", _continue, "write a song with more added to it")
    inpaint = add_command(commands, "inpaint", _inpaint, "write a song with a range made anew")
    for parser in (extend, inpaint):
        parser.add_argument("song", type=Path)
    for parser in (render, extend):
        parser.add_argument("--seconds", type=number_between(MIN_SPAN_S, MAX_FILL_S), required=True)
    extend.add_argument("--before", action="store_true", help="add before the start instead")
    inpaint.add_argument(
        "--range", type=_time_range, action="append", required=True, help="such as 30-38; repeatable"
    )
    for parser in (render, extend, inpaint):
        add = parser.add_argument
        add("--out", type=Path, required=True, help="a .wav, .flac or .aiff file")
        add("--lyrics", type=Path, help="an LRC file, timed from the start of the output")
        add_style_options(parser)
        add("--bpm", type=number_between(20, 400), help="for a model that follows a tempo; bar 1 is at 0 s")
        add_model_option(parser)
        add("--steps", type=number_between(2, 1000, int), help="points in flow time: 32 is 31 Euler steps")
        add("--quality", choices=get_args(Quality), default="standard")
        add_hardware_options(parser)
        add_delivery_options(parser)
