"""The `punchin` command. Each module here adds its own subcommands."""

import argparse
import io
import logging
import sys
from collections.abc import Sequence

from ...model.errors import ModelError
from ...sessions.errors import SessionError
from ..protocol import NOT_TEXT, BridgeError
from . import (
    adapters,
    arrange,
    bench,
    conform,
    dataset,
    demo,
    doctor,
    evaluate,
    export,
    generate,
    install,
    learn,
    lyrics,
    models,
    plugins,
    serve,
    show,
    styles,
    takes,
    train,
)
from .output import print_json, say


def _fail(message: str, args: argparse.Namespace) -> int:
    shown = message.encode(errors="replace").decode()  # it may quote a file name that is not text
    say(f"punchin: {shown}")
    if args.json:
        print_json({"error": shown})
    return 1


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="punchin", description="Render, continue and inpaint song sections."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (
        demo,
        generate,
        arrange,
        takes,
        lyrics,
        styles,
        conform,
        show,
        export,
        plugins,
        serve,
        models,
        adapters,
        dataset,
        train,
        learn,
        install,
        doctor,
        bench,
        evaluate,
    ):
        module.add_commands(commands)
    args = argparse.Namespace(json=False)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a legacy code page has no phonemes
    logging.basicConfig(format="%(message)s")
    try:
        return parser.parse_args(arguments, args).run(args) or 0
    except UnicodeEncodeError:
        return _fail(NOT_TEXT, args)
    except (BridgeError, ModelError, SessionError, OSError) as error:
        return _fail(str(error), args)
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return 130
