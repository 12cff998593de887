"""The paper's sharding, for the peer that mpirun starts: PyTorch's FSDP, and a clamp by gathering and scattering."""

import os
from pathlib import Path
from typing import Any

import torch
import torch.distributed as distributed
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import distribute_tensor


def shard(model: Any, meeting_file: Path) -> tuple[int, int]:
    """Returns this rank's index, and the count."""
    rank, count = (int(os.environ[f"OMPI_COMM_WORLD_{name}"]) for name in ("RANK", "SIZE"))
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    # Gloo announces itself on stdout, which is for the result.
    stdout = os.dup(1)
    os.dup2(2, 1)
    distributed.init_process_group("gloo", f"file://{meeting_file}", rank=rank, world_size=count)
    mesh = distributed.init_device_mesh("cpu", (count,))
    os.dup2(stdout, 1)
    for module in [*model.model.layers, model]:
        fully_shard(module, mesh=mesh)
    return rank, count


def gather_clamp_scatter(weight: Any, lower: torch.Tensor, upper: torch.Tensor) -> None:
    weight.copy_(distribute_tensor(weight.full_tensor().clamp_(lower, upper), weight.device_mesh, weight.placements))
