import numpy as np
import pytest
import torch

from ebm_grasp_training import metrics
from ebm_grasp_training.losses import logistic_loss, nce_loss


def random_batch(seed, count=64, scale=1.0):
    generator = torch.Generator().manual_seed(seed)
    energy = scale * torch.randn(count, generator=generator, dtype=torch.float64)
    return energy, torch.rand(count, generator=generator) < 0.4


@pytest.mark.parametrize("tau", [1, 10, 100, 1000])
def test_nce_is_the_published_formula(tau):
    energy, held = random_batch(tau, scale=3 * tau)
    negatives = torch.exp(-energy[~held] / tau).sum()
    literal = (energy[held] / tau + torch.log(torch.exp(-energy[held] / tau) + negatives)).mean()
    assert nce_loss(energy, held, tau) == pytest.approx(float(literal))


@pytest.mark.parametrize("tau", [1e-4, 1, 1e6])
@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_nce_and_its_gradient_are_finite(tau, scale):
    energy, held = random_batch(0, scale=scale)
    energy = energy.float().requires_grad_()
    loss = nce_loss(energy, held, tau)
    loss.backward()
    assert loss.isfinite() and energy.grad.isfinite().all()
    assert (energy.grad[held] >= 0).all() and (energy.grad[~held] <= 0).all()


@pytest.mark.parametrize("held", [True, False])
def test_nce_ignores_a_batch_of_one_kind(held):
    energy = torch.randn(8, requires_grad=True)
    loss = nce_loss(energy, torch.full((8,), held), 100)
    loss.backward()
    assert loss == 0 and not energy.grad.any()


def test_logistic_loss_wants_low_energy_for_held():
    assert logistic_loss(torch.tensor([-9.0, 9.0]), torch.tensor([True, False])) < 1e-3


def test_alignment_and_average_precision_by_hand():
    energy, held = torch.tensor([0.0, 1, 2, 2, 3]), torch.tensor([True, True, False, True, True])
    assert metrics.alignment(energy, held) == 0.5
    assert metrics.average_precision(energy.numpy(), held.numpy()) == pytest.approx((1 + 1 + 3 / 4 + 4 / 5) / 4)


@pytest.mark.parametrize(("a", "b"), [(1.0, 0.0), (0.01, 2.0), (30.0, -1.0)])
def test_calibration_recovers_the_planned_examples_odds(a, b):
    rng = np.random.default_rng(0)
    energy, planned = rng.normal(0, 2 / a, 40000), rng.random(40000) < 0.5
    held = rng.random(40000) < np.where(planned, 1 / (1 + np.exp(a * energy - b)), 0.1)
    scored = metrics.Scored(torch.tensor(energy).float(), torch.tensor(held), torch.tensor(planned))
    fit = metrics.fit_calibration(scored)
    assert fit[0] == pytest.approx(a, rel=0.05) and fit[1] == pytest.approx(b, abs=0.08)
    groups = metrics.measure_groups(scored, fit, "logistic", 1, 512)
    assert groups["planned"]["ece"] < 0.015 < 0.1 < groups["all"]["ece"]


@pytest.mark.parametrize("held", [[True, True], [False, False], [False, True], [True]])
def test_scores_never_rise_with_energy(held):
    labels = torch.tensor(held)
    scored = metrics.Scored(torch.arange(len(held)).float(), labels, labels)
    a, b = metrics.fit_calibration(scored)
    assert a > 0 and np.isfinite(b)
    assert metrics.measure(scored, (a, b), "nce", 1, 512)["examples"] == len(held)
