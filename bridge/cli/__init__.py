"""The `punchin` command. Each module here adds its own subcommands."""

import argparse
import io
import logging
import sys
from collections.abc import Sequence

from ...model.errors import ModelError
from ...sessions.errors import SessionError
from ..protocol import BridgeError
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
    except (BridgeError, ModelError, SessionError, OSError) as error:
        say(f"punchin: {error}")
        if args.json:
            print_json({"error": str(error)})
        return 1
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return 130
