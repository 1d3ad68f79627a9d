"""lyrics: show what a model will be given to sing."""

import argparse
from pathlib import Path

from ...model.catalog import DEFAULT_MODEL, find_model
from ...sessions.lyrics import read_lyrics
from ..home import Home
from .options import Commands, add_command, add_model_option
from .output import print_json


def _lyrics(args: argparse.Namespace) -> None:
    from ...model.text.phonemes import line_phonemes

    settings = find_model(args.model or DEFAULT_MODEL, Home.find().models).spec.lyrics
    rows = [
        {"start": line.start_s, "text": line.text, "phonemes": line_phonemes(line.text, settings)}
        for line in read_lyrics(args.file)
    ]
    if args.json:
        print_json(rows)
        return
    for row in rows:
        print(f"{row['start']:7.2f}  {row['text']}\n         {' '.join(row['phonemes'])}")


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "lyrics", _lyrics, "show a lyric file's lines and phonemes")
    parser.add_argument("file", type=Path)
    add_model_option(parser)
