"""How wrong the labelling network is on a batch of examples."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from ebm_grasp_ros.model.labeller import Logits, Role
from ebm_grasp_training.labels.examples import Example

_ROLE_WEIGHT = 0.5
_LOOSE_WEIGHT = 1.5  # loose or not is what decides a grasp, so it counts again
_JOIN_WEIGHT = 2.5
_HIDE_WEIGHT = 0.5
_REGION = 6  # cells a side: about what two fingers close on


class Loss(NamedTuple):
    total: torch.Tensor  # a sum of weighted cross-entropies
    difficulty: np.ndarray  # of each example: high where a whole region is mistaken, as an outline never is


def label_loss(logits: Logits, batch: Example) -> Loss:
    """`batch` holds stacked examples."""
    true_roles, weights = (
        torch.as_tensor(array).to(logits.roles.device) for array in (batch.roles, batch.role_weights)
    )
    roles = functional.cross_entropy(logits.roles, true_roles.long(), reduction="none") * weights

    by_role = logits.roles.unbind(1)
    loose_odds = by_role[Role.LOOSE] - torch.maximum(by_role[Role.FIXED], by_role[Role.LIMB])
    is_a_thing = (batch.roles != Role.SUPPORT) & (batch.roles != Role.NOISE)
    loose = _binary(loose_odds, batch.roles == Role.LOOSE, batch.role_weights * is_a_thing)

    joins = _binary(logits.joins, batch.joins, batch.join_weights)
    hides = _binary(logits.hides, batch.hides, batch.hide_weights)
    total = _ROLE_WEIGHT * roles.mean() + _LOOSE_WEIGHT * loose.mean()
    total = total + _JOIN_WEIGHT * joins.mean() + _HIDE_WEIGHT * hides.mean()
    by_region = functional.avg_pool2d(loose.detach(), _REGION).flatten(1)
    return Loss(total, by_region.amax(1).cpu().numpy())


def _binary(logits: torch.Tensor, truth: np.ndarray, weights: np.ndarray) -> torch.Tensor:
    targets, factors = (torch.as_tensor(array).to(logits) for array in (truth, weights))
    return functional.binary_cross_entropy_with_logits(logits, targets, factors, reduction="none")
