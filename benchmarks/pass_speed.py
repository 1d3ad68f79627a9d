"""Time one real-size guided step against the machine's best matrix multiplication. Weights are random."""

import argparse
import time
from collections.abc import Callable

import torch

from punchin.model.checkpoint import place_weight
from punchin.model.device import describe, pick_device, pick_dtype
from punchin.model.linear import Linear
from punchin.model.network import Conditions, Network, NetworkConfig


def best_s(run: Callable[[], torch.Tensor], repeats: int) -> float:
    took_s = []
    for _ in range(repeats):
        began = time.perf_counter()
        run()[0].cpu()  # waits for the device
        took_s.append(time.perf_counter() - began)
    return min(took_s)


def best_matmul_flops(device: torch.device, dtype: torch.dtype) -> float:
    rates = []
    for rows, inputs, outputs in ((2048, 2048, 2048), (4096, 2048, 8192), (4096, 8192, 2048)):
        x, layer = torch.randn(rows, inputs).to(device, dtype), Linear(inputs, outputs).to(device, dtype)
        plain = layer.weight.detach()
        layer.pack()
        for run in (lambda x=x, plain=plain: x @ plain.T, lambda x=x, layer=layer: layer(x)):
            rates.append(2 * rows * inputs * outputs / best_s(run, 5))
    return max(rates)


def pass_flop(config: NetworkConfig, frames: int) -> float:
    """Only what is redone at each step: the layers and the two position convolutions."""
    layer = 2 * frames * 16 * config.width**2 + 4 * frames**2 * config.width
    return config.layers * layer + 2 * 2 * frames * 31 * config.width**2 / 16


@torch.inference_mode()
def main(frames: int, device_name: str, precision: str, repeats: int) -> None:
    device, config = pick_device(device_name), NetworkConfig()
    dtype = pick_dtype(precision, device)
    with torch.device("meta"):
        network = Network(config)
    for name, weight in network.state_dict().items():
        place_weight(network, name, torch.randn(weight.shape) / weight[0].numel() ** 0.5, device, dtype)
    with device:
        latents, clock = torch.randn(2, frames, 64), torch.zeros(2)
        given = Conditions(torch.randint(364, (2, frames)), latents, torch.randn(2, 512), clock, clock)
    prepared = network.prepare(given, dtype)
    pass_s = best_s(lambda: network(latents[:1], clock[:1], prepared), repeats) / 2
    rate, best = pass_flop(config, frames) / pass_s, best_matmul_flops(device, dtype)
    print(f"{describe(device, dtype)}, {frames} frames: {pass_s:.3f} s a pass, {rate / 1e9:.0f} GFLOP/s")
    print(f"best matmul {best / 1e9:.0f} GFLOP/s, so the pass reaches {rate / best:.0%} of it")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=2048)
    parser.add_argument("--device", dest="device_name", default="auto")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--repeats", type=int, default=2)
    main(**vars(parser.parse_args()))
