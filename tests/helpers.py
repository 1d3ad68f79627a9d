"""What several test files need."""

import os
import shutil
import subprocess
import sysconfig
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import soundfile

GOLDEN = Path(__file__).parent / "golden"
SHARED = Path(__file__).parents[2] / "shared"
PUNCHIN = shutil.which("punchin", path=sysconfig.get_path("scripts"))


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"needs shared/{name}")
    return SHARED / name


def program(name, package):
    if found := shutil.which(name):
        return found
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs the system package {package}")


def relative_error(found, expected):
    return float((found - expected).norm() / expected.norm())


def rms_db(audio):
    return 10 * np.log10(np.mean(np.square(audio)))


def chord(seconds, rate_hz=44100, channels=2, peak=0.4):
    """Smooth, so that any click stands out."""
    time_s = np.arange(round(seconds * rate_hz))[:, None] / rate_hz
    return sum(np.sin(2 * np.pi * hz * time_s + np.arange(channels)) for hz in (220, 277, 331)) * peak / 3


def write_song(path, seconds, rate_hz=44100, channels=2, subtype="PCM_16", peak=0.4):
    soundfile.write(path, chord(seconds, rate_hz, channels, peak), rate_hz, subtype)
    return path


def read(path):
    return soundfile.read(path, always_2d=True)[0]


def wait_until(condition, seconds=90):
    deadline_s = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline_s, "timed out"
        time.sleep(0.02)
    return result


@contextmanager
def running(*command, **options):
    with subprocess.Popen([str(part) for part in command], **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def serving(home):
    environment = os.environ | {"PUNCHIN_HOME": str(home.root)}
    with running(PUNCHIN, "serve", "--model", "sketch", "--device", "cpu", env=environment) as process:
        wait_until(home.address_file.exists)
        yield process
