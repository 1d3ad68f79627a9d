"""render, continue and inpaint."""

import argparse
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from msgspec.structs import replace

from ...model.catalog import DEFAULT_MODEL, find_model
from ...sessions.errors import SessionError
from ...sessions.lyrics import read_lyrics
from ...sessions.request import (
    MAX_FILL_S,
    MIN_SPAN_S,
    AudioStyle,
    Line,
    Quality,
    Request,
    Settings,
    Style,
    TextStyle,
    VectorStyle,
)
from ..home import Home
from ..protocol import Job, new_id, validated
from .options import Commands, add_command, add_hardware_options, add_model_option, number_between
from .output import print_json, progress_bar, report_job, say

if TYPE_CHECKING:
    from ..pipeline.runner import Pipeline

_FILE_ENDING = re.compile(r"\.(npy|wav|aiff?|flac|ogg|opus|mp3|m4a|aac|caf|w64)$", re.IGNORECASE)
_TIME = r"(?:(\d{1,4}):)?(\d{1,6}(?:\.\d*)?|\.\d+)s?"


def _time_range(text: str) -> tuple[float, float]:
    match = re.fullmatch(rf"\s*{_TIME}\s*[-–]\s*{_TIME}\s*", text)
    if not match:
        raise argparse.ArgumentTypeError("write it as START-END, in seconds (30-38.5) or minutes (1:05-1:12)")
    start_min, start_s, end_min, end_s = map(float, match.groups("0"))
    if 60 * start_min + start_s >= 60 * end_min + end_s:
        raise argparse.ArgumentTypeError("it must end after it starts")
    return 60 * start_min + start_s, 60 * end_min + end_s


def _style(text: str, rate_hz: int) -> Style:
    from ...sessions.edits import whole_file

    path = Path(text).absolute()
    if not text.strip():
        raise SessionError("--style is empty. Give some words, an audio file or a .npy vector.")
    if text.lower().endswith(".npy"):
        if not path.is_file():
            raise SessionError(f"There is no style vector at {path}.")
        return VectorStyle(str(path))
    # A mistyped file name must not pass as words.
    is_file = _FILE_ENDING.search(text) or (path.suffix and os.path.isfile(path))  # noqa: PTH113 (long texts)
    return AudioStyle(whole_file(path, rate_hz)) if is_file else TextStyle(text)


def _completed(request: Request, args: argparse.Namespace) -> Request:
    from ...sessions.frames import steady_beats_s

    assert request.output
    lyrics: list[Line] | None = read_lyrics(args.lyrics) if args.lyrics else None
    if lyrics == []:
        say(f"Note: {args.lyrics} holds no words, so none are asked for.")
    request = replace(
        request,
        lyrics=lyrics,
        styles=[_style(text, request.rate_hz) for text in args.style],
        beats_s=steady_beats_s(args.bpm) if args.bpm else [],
        settings=Settings(args.model, args.seed, args.steps, args.quality, args.precision, args.device),
        output=replace(request.output, overwrite=args.overwrite),
    )
    return validated(request)


@cache
def _own_pipeline(home: Home) -> "Pipeline":
    from ..pipeline.runner import Pipeline

    return Pipeline(home)


def _run_once(request: Request, home: Home, show: Callable[[Job], None]) -> Job:
    from ..client import Client

    client = Client(home)
    if not client.is_running():
        return _own_pipeline(home).run(new_id(), request, show)
    job = client.submit(request)
    try:
        return client.wait(job.id, show)
    except KeyboardInterrupt:
        client.cancel(job.id)
        raise


def run_request(request: Request, home: Home) -> Job:
    """On the daemon if there is one, else here. Model files that turn out to be missing are downloaded."""
    while True:
        with progress_bar() as show:
            job = _run_once(request, home, show)
            show(job)
        if not job.missing_parts:
            return job
        from ...model.download import download

        download(job.missing_parts, home.models / DEFAULT_MODEL, say)


def _generate(request: Request, args: argparse.Namespace) -> int:
    from ...sessions.edits import check_files
    from ...sessions.takes import TakeStore
    from ..client import Client

    home, request = Home.find(), _completed(request, args)
    # What can be refused without loading a model is refused at once.
    check_files(request, TakeStore(home.takes))
    find_model(args.model or DEFAULT_MODEL, home.models)
    if not args.no_wait:
        return report_job(run_request(request, home), args.json)
    client = Client(home)
    if not client.is_running():
        say("Starting a daemon to hold the job. `punchin stop` ends it.")
        client.start_daemon()
    job = client.submit(request)
    print_json(job) if args.json else print(job.id)
    return 0


def _render(args: argparse.Namespace) -> int:
    from ...sessions import edits

    return _generate(edits.render(args.seconds, args.out), args)


def _continue(args: argparse.Namespace) -> int:
    from ...sessions import edits

    return _generate(edits.extend(args.song, args.seconds, args.out, args.before), args)


def _inpaint(args: argparse.Namespace) -> int:
    from ...sessions import edits

    return _generate(edits.inpaint(args.song, args.range, args.out), args)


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
        add("--overwrite", action="store_true", help="replace --out even if Punchin did not make it")
        add("--lyrics", type=Path, help="an LRC file, timed from the start of the output")
        add("--style", action="append", default=[], metavar="TEXT|AUDIO|VECTOR.npy", help="repeatable")
        add("--bpm", type=number_between(20, 400), help="for a model that follows a tempo; bar 1 is at 0 s")
        add_model_option(parser)
        add("--seed", type=number_between(0, (1 << 63) - 1, int))
        add("--steps", type=number_between(2, 1000, int), help="points in flow time: 32 is 31 Euler steps")
        add("--quality", choices=get_args(Quality), default="standard")
        add_hardware_options(parser)
        add("--no-wait", action="store_true", help="queue the job on the daemon and print its id")
