"""Each fast path gives what the plain one does, checks that itself, and can be switched off."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import standin
import torch
import torch.nn.functional as F
from helpers import program, read, relative_error, write_song

from punchin.model import attention, compiling, linear, switches
from punchin.model.checkpoint import load_released
from punchin.model.network import Block, Conditions
from punchin.model.song_model import SongModel
from punchin.sessions.stores import Stores

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def all_on(monkeypatch):
    monkeypatch.setattr(switches, "off", set())


@torch.inference_mode()
def velocity(network, batch, frames):
    x = standin.normal("x", batch, frames, 64)
    clock = torch.zeros(batch)
    given = Conditions(torch.ones(batch, frames).long(), x, standin.normal("s", batch, 512), clock, clock)
    return network(x, clock[:1], network.prepare(given))


def test_layers_compile_while_the_network_runs_and_serve_every_length(tiny_folder):
    """In a process of its own, since the compiler's state is global."""
    program("g++", "g++")
    script = f"""
import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})
from test_fast_paths import *
switches.off.add("packing")
network = load_released({str(tiny_folder / "cfm_model.pt")!r}, CPU, torch.float32)
shapes = [(2, 40), (1, 333), (4, 64), (2, 128)]
expected = [velocity(network, *shape) for shape in shapes]
thread = compiling.speed_up_in_background(network, torch.float32, 2048)
while thread.is_alive():
    assert relative_error(velocity(network, *shapes[0]), expected[0]) < 1e-5
    thread.join(0.2)
assert network.run_block is not Block.__call__
torch.compiler.set_stance("fail_on_recompile")
assert all(relative_error(velocity(network, *shape), plain) < 1e-5 for shape, plain in zip(shapes, expected))
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("fault", ["no compiler", "wrong result", "switched off"])
def test_the_network_stays_plain_if_compiling_fails_its_check(tiny_folder, monkeypatch, caplog, fault):
    def compiled(*arguments):
        if fault == "no compiler":
            raise RuntimeError("No working C++ compiler found")
        return Block.forward(*arguments) * (1.1 if fault == "wrong result" else 1)

    monkeypatch.setattr(torch, "compile", lambda *_, **__: compiled)
    monkeypatch.setattr(torch.compiler, "set_stance", lambda _: None)
    switches.off |= {"packing", "compiling"} if fault == "switched off" else {"packing"}
    network = load_released(tiny_folder / "cfm_model.pt", CPU, torch.float32)
    compiling.speed_up_in_background(network, torch.float32, 2048).join()
    assert network.run_block is Block.__call__
    assert ("runs uncompiled" in caplog.text) == (fault != "switched off")


def test_attention_by_matrix_products(monkeypatch, caplog):
    q, k, v = standin.normal("qkv", 3, 2, 1100, 3, 16).transpose(2, 3)
    assert relative_error(attention.by_matmul(q, k, v), F.scaled_dot_product_attention(q, k, v)) < 1e-5
    monkeypatch.setattr(attention, "cpu_has_bf16", lambda: True)
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: False)
    assert attention.pick_attention(CPU, torch.bfloat16) is attention.by_matmul
    assert attention.pick_attention(CPU, torch.float32) is F.scaled_dot_product_attention
    monkeypatch.setattr(attention, "by_matmul", lambda q, k, v: v)
    assert attention.pick_attention(CPU, torch.bfloat16) is F.scaled_dot_product_attention
    assert "fails its check" in caplog.text


def test_the_config_switches_packing_off(punchin, home, monkeypatch):
    command = "render --model sketch --steps 2 --seconds 1 --out a.wav"
    monkeypatch.setattr(linear, "_packed", lambda _: pytest.fail("packed"))
    home.make_private()
    home.config_file.write_text("off = ['packing']")
    punchin(command)
    home.config_file.write_text("off = ['pecking']")
    assert "pecking" in punchin(command, code=1).err


def test_takes_that_are_sampled_together_equal_those_made_alone(punchin, home, monkeypatch):
    def latents():
        command = (
            "continue in.wav --seconds 12 --start-from start.wav --model sketch --steps 3 --seed 3 --takes 3"
        )
        store, job = Stores(home.takes).home, json.loads(punchin(command, "--json --out a.wav").out)
        return [store.arrays(store.get(take["id"])).latents for take in job["takes"]]

    write_song("in.wav", 2, 8000, 1)
    write_song("start.wav", 5, 8000, 1)
    alone = latents()
    monkeypatch.setattr(SongModel, "takes_at_once", lambda *_: 2)
    np.testing.assert_allclose(latents(), alone, atol=1e-3)
    assert len({each.tobytes() for each in alone}) == 3


def test_a_draft_is_finished_as_the_standard_take_of_its_seed(punchin):
    command = "render --model sketch --seconds 2 --seed 9 --json --out"
    draft = json.loads(punchin(command, "draft.wav --quality draft").out)["id"]
    punchin(command, "standard.wav")
    punchin("takes finish", draft, "--out finished.wav")
    assert np.array_equal(read("finished.wav"), read("standard.wav"))
    assert not np.array_equal(read("draft.wav"), read("standard.wav"))


def test_bench_gives_each_quality_s_distance_or_scales_a_long_job(punchin, home):
    results = json.loads(punchin("bench --model sketch --seconds 6 --json").out)
    for standard, fast, draft in (results[:3], results[3:]):
        assert standard["distance"] == 0 < fast["distance"] < draft["distance"] < 1
    assert "(scaled)" in punchin("bench --model sketch --seconds 6 --patience 0").out
    assert not json.loads(punchin("takes --json").out)
