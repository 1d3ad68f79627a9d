"""serve, stop, status, wait and cancel."""

import argparse

from ...model.catalog import DEFAULT_MODEL, find_model
from ...sessions.request import Settings
from ..client import Client
from ..home import Home
from .options import Commands, add_command, add_hardware_options, add_model_option
from .output import describe_time, print_json, progress_bar, report_job, say


def _serve(args: argparse.Namespace) -> None:
    from ..daemon import serve

    home, model = Home.find(), args.model or DEFAULT_MODEL
    find_model(model, home.models)
    defaults = Settings(model, precision=args.precision, device=args.device)
    serve(home, defaults, lambda address: say(f"Serving {model} on {address.endpoint} and in {home.mailbox}"))


def _stop(args: argparse.Namespace) -> None:
    status = Client().shut_down()
    if args.json:
        print_json(status)


def _status(args: argparse.Namespace) -> None:
    status = Client().status()
    if args.json:
        print_json(status)
        return
    print(
        f"Serving {status.defaults.model} as process {status.pid}{'.' if status.jobs else ', with no jobs.'}"
    )
    for job in status.jobs:
        left = f", {describe_time(job.seconds_left)} left" if job.seconds_left else ""
        print(f"{job.id}  {job.stage}  {job.fraction:.0%}  {job.device or ''}{left}")


def _wait(args: argparse.Namespace) -> int:
    with progress_bar() as show:
        show(job := Client().wait(args.id, show))
    return report_job(job, args.json)


def _cancel(args: argparse.Namespace) -> None:
    client = Client()
    job = client.wait(client.cancel(args.id).id)
    if args.json:
        print_json(job)
    else:
        print(
            f"Job {job.id} is cancelled." if job.state == "cancelled" else f"Job {job.id} had already ended."
        )


def add_commands(commands: Commands) -> None:
    serve = add_command(commands, "serve", _serve, "hold a model warm for DAW scripts and the command line")
    add_model_option(serve)
    add_hardware_options(serve)
    add_command(commands, "stop", _stop, "end the daemon, and any jobs it has not finished")
    add_command(commands, "status", _status, "show the daemon's jobs")
    add_command(commands, "wait", _wait, "follow a job to its end").add_argument("id")
    add_command(commands, "cancel", _cancel, "stop a job").add_argument("id")
