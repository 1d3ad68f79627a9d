"""How close conformed music comes to the grid, judged without the tracker that conformed it.

python benchmarks/conform.py            # synthetic music of known beat times
python benchmarks/conform.py SONG BPM   # a song of steady tempo, judged by librosa
"""

import sys
import time
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import grooves
from grid_judge import cents_apart, errors_ms, marked, marks_s

from punchin.plugin_host.beats import find_beats
from punchin.plugin_host.conform import file_map, sure
from punchin.plugin_host.keys import find_key

SECONDS = 60
RATE_HZ = 22050
GRID_BPMS = {"rock": 128, "house": 124, "hiphop": 90, "ballad": 72, "waltz": 150, "shuffle": 104}
EXCERPT_STARTS_S = (10, 35, 70, 105)
FAULTS = {"8% slow": (0.92, 0), "8% fast": (1.08, 0), "2% drift": (1, 0.02)}


def conformed(audio: np.ndarray, rate_hz: int, bpm: float) -> np.ndarray:
    seconds, grid_s = len(audio) / rate_hz, [0, 60 / bpm]
    time_map = file_map(audio, rate_hz, sure(find_beats(audio, rate_hz, grid_s), seconds), grid_s)
    return time_map.apply(audio, rate_hz, round(float(time_map.target_s(seconds)) * rate_hz))


def summary(times_s: np.ndarray, bpm: float) -> str:
    errors = errors_ms(times_s, np.arange(2000) * 60 / bpm)
    return (
        f"{len(errors):3} beats, median {np.median(errors):4.1f} ms, "
        f"95% {np.quantile(errors, 0.95):5.1f}, worst {errors.max():5.1f}"
    )


def synthetic() -> None:
    for seed, (groove, bpm) in enumerate(GRID_BPMS.items(), start=100):
        for fault, (speed, drift) in FAULTS.items():
            beats_s = grooves.beat_times(bpm * speed, SECONDS, 0.23, drift)
            audio = marked(grooves.play(groove, beats_s, SECONDS, RATE_HZ, seed=seed), beats_s, RATE_HZ)
            result = conformed(audio, RATE_HZ, bpm)
            cents = cents_apart(audio, result, RATE_HZ)
            print(f"{groove:8} {fault:9} {summary(marks_s(result, RATE_HZ), bpm)}, {cents:+.2f} cents")


def librosa_beats_s(audio: np.ndarray, rate_hz: int, bpm: float) -> np.ndarray:
    import librosa

    options = {"sr": rate_hz, "hop_length": 128}
    onsets = librosa.onset.onset_strength(y=audio.mean(axis=1), n_fft=1024, lag=4, n_mels=40, **options)
    _, beats_s = librosa.beat.beat_track(
        onset_envelope=onsets, bpm=bpm, tightness=1600, units="time", **options
    )
    return beats_s


def drifting(audio: np.ndarray, rate_hz: int) -> np.ndarray:
    """As from a tape whose speed swings by 2% once in 30 s."""
    time_s = np.arange(len(audio)) / rate_hz
    read_s = time_s + 0.02 * 30 / (2 * np.pi) * np.sin(2 * np.pi * time_s / 30)
    fine = signal.resample_poly(audio, 4, 1)
    return fine[np.clip(np.rint(read_s * 4 * rate_hz).astype(int), 0, len(fine) - 1)]


def song(path: str, own_bpm: float) -> None:
    audio, rate_hz = soundfile.read(path, dtype="float32", always_2d=True)
    clip, began_s = audio[: 20 * rate_hz], time.process_time()
    find_beats(clip, rate_hz), find_key(clip, rate_hz)
    print(f"Beats and key of 20 s: {time.process_time() - began_s:.3f} CPU s")
    heard_s = librosa_beats_s(audio, rate_hz, own_bpm)
    # The song's own beats are taken to be the steady ones that librosa's lie closest to.
    bpms = own_bpm + np.arange(-500, 500) / 1000
    phasors = np.exp(2j * np.pi * np.outer(bpms / 60, heard_s)).mean(axis=1)
    own_bpm, phase = bpms[np.abs(phasors).argmax()], np.angle(phasors[np.abs(phasors).argmax()]) / (2 * np.pi)
    print(f"Untouched, at {own_bpm:.3f} BPM\n  librosa: {summary(heard_s - phase * 60 / own_bpm, own_bpm)}")
    audio = marked(audio, (np.arange(2000) + phase) * 60 / own_bpm, rate_hz).astype(np.float32)
    for fault, (speed, drift) in FAULTS.items():
        source, bpm = drifting(audio, rate_hz) if drift else audio, own_bpm / speed
        began_s = time.process_time()
        result = conformed(source, rate_hz, bpm)
        spent_s = time.process_time() - began_s
        print(f"{fault}: {cents_apart(source, result, rate_hz):+.2f} cents, {spent_s:.1f} CPU s")
        heard_s, blips_s = librosa_beats_s(result, rate_hz, bpm), marks_s(result, rate_hz)
        print(f"  librosa: {summary(heard_s, bpm)}")
        print(f"  blips:   {summary(blips_s, bpm)}")
    for start_s in EXCERPT_STARTS_S:
        excerpt = drifting(audio[start_s * rate_hz :][: SECONDS * rate_hz], rate_hz)
        blips_s = marks_s(conformed(excerpt, rate_hz, own_bpm), rate_hz)
        print(f"2% drift, {SECONDS} s from {start_s} s: {summary(blips_s, own_bpm)}")


if __name__ == "__main__":
    song(sys.argv[1], float(sys.argv[2])) if sys.argv[1:] else synthetic()
