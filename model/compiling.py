"""Compile a network's layers on a thread, while it goes on running as it is."""

import importlib
import logging
import sys
import threading
from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor

from . import switches
from .attention import by_matmul
from .device import ALLOWED_ERROR, relative_error
from .graphs import GraphedPass
from .network import Block, Network, rotation

log = logging.getLogger(__name__)

_ONE_AT_A_TIME = threading.Lock()
# Each torch call gives up the interpreter, and by default would wait 5 ms to get it back from this thread.
_SWITCH_S = 1e-4


def _compiled_layer(network: Network, dtype: torch.dtype) -> Callable[..., Tensor]:
    """One program serves every layer and length. It is compared with the plain layer as it is made."""
    block, device, config = cast(Block, network.blocks[0]), network.device, network.config
    compiled = torch.compile(Block.forward, dynamic=False, fullgraph=True)
    frames = 256 if device.type == "cpu" else 2048  # a card's kernels are tuned to this length
    for batch in (2, 1):  # torch treats a batch of one apart
        x = torch.randn(batch, frames, config.width, generator=torch.Generator().manual_seed(0)).to(device)
        cos, sin = rotation(frames, config.width // config.heads, device, dtype)
        for tensor, axes in ((x, [0, 1] if batch > 1 else [1]), (cos, [0]), (sin, [0])):
            torch._dynamo.mark_dynamic(tensor, axes)
        arguments = (block, x, cos, sin, dtype)
        error = relative_error(compiled(*arguments) - x, Block.forward(*arguments) - x)
        if not error < ALLOWED_ERROR[dtype]:
            raise ValueError(f"a compiled layer differs from the plain one by {error:.1%}")
    return compiled


def _compile(network: Network, dtype: torch.dtype) -> None:
    usual_s = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_S)
    torch.compiler.set_stance("default")
    try:
        network.run_block = _compiled_layer(network, dtype)
    except Exception as error:  # such as no Triton, or no C compiler
        log.warning("The network runs uncompiled: %s", str(error).strip().partition("\n")[0])
    finally:
        sys.setswitchinterval(usual_s)
        torch.compiler.set_stance("eager_on_recompile")  # no job ever waits for the compiler


def speed_up_in_background(network: Network, dtype: torch.dtype, canvas_frames: int) -> threading.Thread:
    """Takes a moment itself, for imports that two threads must not run at once, so call it when idle."""
    block = cast(Block, network.blocks[0])
    # The compiler cannot read packed weights, which gain a processor more than it would.
    is_plain = not block.qkv.weight.is_mkldnn and block.attend is not by_matmul
    compiles = is_plain and network.device.type != "mps" and "compiling" not in switches.off
    if compiles:
        importlib.import_module("torch._inductor.compile_fx")

    def speed_up() -> None:
        with _ONE_AT_A_TIME, torch.inference_mode():
            if compiles:
                _compile(network, dtype)
            if network.device.type == "cuda" and "graphs" not in switches.off:
                network.forward = GraphedPass(network.forward, canvas_frames)

    thread = threading.Thread(target=speed_up, daemon=True)
    thread.start()
    return thread
