"""Losses on a batch's energies (N,) and labels `held` (N,)."""

from __future__ import annotations

import torch
from torch.nn import functional


def logistic_loss(energy: torch.Tensor, held: torch.Tensor) -> torch.Tensor:
    """Cross-entropy, with minus the energy as the logit of holding."""
    return functional.binary_cross_entropy_with_logits(-energy, held.to(energy.dtype))


def nce_loss(energy: torch.Tensor, held: torch.Tensor, temperature: float) -> torch.Tensor:
    """Each positive against every negative of the batch; zero when the batch lacks either.

    E_i/t + log(exp(-E_i/t) + sum_j exp(-E_j/t)) equals softplus(E_i/t + logsumexp_j(-E_j/t)), which cannot overflow.
    """
    if not has_both(held):
        return energy.sum() * 0
    scaled = energy / temperature
    return functional.softplus(scaled[held] + torch.logsumexp(-scaled[~held], 0)).mean()


def has_both(held: torch.Tensor) -> bool:
    return bool(held.any() & ~held.all())


def batch_loss(name: str, energy: torch.Tensor, held: torch.Tensor, temperature: float) -> torch.Tensor:
    return nce_loss(energy, held, temperature) if name == "nce" else logistic_loss(energy, held)
