"""Time whole commands on sketch, cold and against a warm daemon, on a short song and a long one."""

import os
import subprocess
import sys
import tempfile
import time

PUNCHIN = (sys.executable, "-m", "punchin.bridge.cli")
SKETCH = "--model sketch --device cpu"


def timed(command: str, folder: str) -> None:
    began = time.perf_counter()
    environment = os.environ | {"PUNCHIN_HOME": folder}
    subprocess.run([*PUNCHIN, *command.split()], cwd=folder, env=environment, check=True, capture_output=True)
    print(f"{time.perf_counter() - began:6.2f} s  punchin {command}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for cold in ("--help", "demo", f"render --seconds 30 --out 30.wav {SKETCH}"):
            timed(cold, scratch)
        print("With a daemon:")
        timed(f"render --seconds 1 --out 1.wav --no-wait {SKETCH}", scratch)
        try:
            timed(f"render --seconds 1 --out 1b.wav {SKETCH}", scratch)
            timed("status", scratch)
            for seconds in (30, 600):
                timed(f"render --seconds {seconds} --out {seconds}.wav {SKETCH}", scratch)
                timed(f"inpaint {seconds}.wav --range 12-18 --out a.wav {SKETCH}", scratch)
                timed(f"continue {seconds}.wav --seconds 6 --out a.wav {SKETCH}", scratch)
        finally:
            timed("stop", scratch)
