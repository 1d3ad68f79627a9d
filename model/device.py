"""Choose where, and in which precision, the model runs."""

import shutil
import subprocess
import sys

import torch

from .errors import ModelError, is_out_of_memory

PRECISIONS = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
_ALLOWED_ERROR = {torch.float32: 1e-3, torch.float16: 1e-2, torch.bfloat16: 5e-2}


class Mismatch(RuntimeError):
    """A fast path gave another answer than the plain one."""


def relative_error(found: torch.Tensor, expected: torch.Tensor) -> float:
    return float((found.float() - expected.float()).norm() / expected.float().norm())


def require_close(found: torch.Tensor, expected: torch.Tensor, dtype: torch.dtype) -> None:
    """The check of every fast path, which computed in `dtype`, against its plain one."""
    if not (error := relative_error(found, expected)) < _ALLOWED_ERROR[dtype]:
        raise Mismatch(f"it differs from the plain path by {error:.1%}")


def cpu_has_bf16() -> bool:
    """In hardware. Emulated, it is slower than fp32."""
    return torch.cpu._is_avx512_bf16_supported()


def _nvidia_card() -> str | None:
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=20, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return listing.stdout.strip().partition("\n")[0].partition(" (UUID")[0] or None


def _cuda_works() -> bool:
    try:
        # A card that this build has no kernels for counts as available until it is used.
        return torch.cuda.is_available() and bool(torch.ones(1, device="cuda").add(1).item())
    except RuntimeError as error:
        if is_out_of_memory(error):  # a full card is no reason to reinstall
            raise
        return False


def _cuda_remedy() -> str:
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    uv = "uv" if shutil.which("uv") else f"{python} -m pip install uv\n  {python} -m uv"
    version = torch.__version__.partition("+")[0]
    packages = f"torch=={version} torchaudio=={version} torchvision"
    return f"{uv} pip install --python {python} --reinstall --torch-backend auto {packages}"


def pick_device(asked: str) -> torch.device:
    if asked in ("auto", "cuda"):
        if _cuda_works():
            return torch.device("cuda")
        if card := _nvidia_card():
            raise ModelError(
                f"This machine has an NVIDIA card ({card}), but torch {torch.__version__} cannot use it. "
                f"To install the build that fits its driver, run:\n  {_cuda_remedy()}\n"
                "To run on the processor instead, far slower, pass --device cpu."
            )
    if asked in ("auto", "mps") and torch.backends.mps.is_available():
        return torch.device("mps")
    if asked in ("auto", "cpu"):
        return torch.device("cpu")
    raise ModelError(f"This machine has no {asked} device. Leave --device out, or pass --device cpu.")


def pick_dtype(asked: str, device: torch.device, is_large: bool = False) -> torch.dtype:
    if asked != "auto":
        return PRECISIONS[asked]
    if device.type != "cpu":
        return torch.float16
    return torch.bfloat16 if is_large and cpu_has_bf16() else torch.float32


def free_card_bytes(device: torch.device) -> int:
    """With what torch holds unused. 0 for anything but a CUDA card."""
    if device.type != "cuda":
        return 0
    return torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()


def is_card_short(device: torch.device, wanted_bytes: int) -> bool:
    return device.type == "cuda" and free_card_bytes(device) < wanted_bytes


def safer_dtype(dtype: torch.dtype, device: torch.device) -> torch.dtype | None:
    """The next precision to try after an overflow."""
    if dtype == torch.float16 and device.type == "cuda" and torch.cuda.is_bf16_supported(False):
        return torch.bfloat16
    return None if dtype == torch.float32 else torch.float32


def precision_name(dtype: torch.dtype) -> str:
    return next(name for name, known in PRECISIONS.items() if known == dtype)


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


def describe(device: torch.device, dtype: torch.dtype) -> str:
    return f"{device_name(device)}, {precision_name(dtype)}"
