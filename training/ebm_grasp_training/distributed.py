"""Training over several ranks. Every rank reads the same batches and takes its own rows of each."""

from __future__ import annotations

import contextlib
import datetime
import os
from collections.abc import Iterator
from typing import Any

import torch
import torch.distributed as dist

# Torch would import this later, and its default arguments would then keep the group alive. The group's threads would
# outlive Python, and now and then abort a finished run.
import torch.distributed.nn

from ebm_grasp_ros.core.errors import SettingsError
from ebm_grasp_training.parallel import rank_and_world

PATIENCE = datetime.timedelta(hours=12)  # a rank may wait while another derives examples or validates


@contextlib.contextmanager
def joined_ranks(device: torch.device) -> Iterator[torch.device]:
    """Join torchrun's process group, if there is one; this rank's device."""
    if rank_and_world()[1] == 1:
        yield device
        return
    if device.type == "cuda":
        local = int(os.environ.get("LOCAL_RANK", 0))
        if local >= torch.cuda.device_count():
            raise SettingsError(f"rank {local} has no GPU of its own; start one rank a GPU, or give --device cpu")
        device = torch.device("cuda", local)
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
    try:
        yield device
    finally:
        dist.destroy_process_group()


def from_first_rank(value: Any) -> Any:
    """The first rank's `value`, on every rank, once all have come here."""
    values = [value]
    if dist.is_initialized():
        dist.barrier()
        dist.broadcast_object_list(values)
    return values[0]


def own_rows() -> slice:
    rank, world = rank_and_world()
    return slice(rank, None, world)


def gather(own: torch.Tensor, count: int) -> torch.Tensor:
    """The energies (count,) of the whole batch, so that each positive meets the negatives of every rank.

    Gradient flows through this rank's rows only, times the number of ranks, since DistributedDataParallel averages.
    """
    if not dist.is_initialized():
        return own
    whole = own.new_zeros(count)
    whole[own_rows()] = own.detach()
    dist.all_reduce(whole)
    whole[own_rows()] += (own - own.detach()) * dist.get_world_size()
    return whole
