import torch

from modeling_real.training import soap


def fit(optimizer, rotate, steps=60):
    """The loss left of a linear map whose inputs are strongly correlated, which is what slows Adam."""
    torch.manual_seed(0)
    inputs = torch.randn(256, 12) * torch.logspace(0, -2, 12) @ torch.linalg.qr(torch.randn(12, 12))[0]
    targets, weight = inputs @ torch.randn(12, 16), torch.zeros(16, 12, requires_grad=True)
    stepper = optimizer([{"params": [weight], "rotate": rotate}], 0.1, weight_decay=0.0)
    for step in range(steps):
        stepper.param_groups[0]["lr"] = 0.2 * (1 - step / steps)
        stepper.zero_grad()
        (loss := (inputs @ weight.T - targets).square().mean()).backward()
        stepper.step()
    return loss.item()


def test_rotating_beats_adam_on_correlated_inputs_and_is_adam_without():
    adam = fit(torch.optim.AdamW, False)
    assert fit(soap.Soap, True) < adam / 2 and fit(soap.Soap, False) == adam


def test_a_long_side_gets_no_basis(monkeypatch):
    monkeypatch.setattr(soap, "MAX_SIDE", 4)
    weight = torch.ones(9, 3, requires_grad=True)
    optimizer = soap.Soap([{"params": [weight], "rotate": True}], 0.1)
    for _ in range(6):
        weight.square().sum().backward()
        optimizer.step()
    assert [key for key in optimizer.state[weight] if "basis" in key] == ["basis1"] and weight.mean() < 1
