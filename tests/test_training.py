import pytest
import torch

from punchin.model.network import Network, NetworkConfig
from punchin.model.training import trainer
from punchin.model.training.trainer import Recipe, Row, train

CONFIG = NetworkConfig(32, 2, 2, latent_channels=4, condition_width=16, token_count=5, has_beat_clock=True)
RECIPE = Recipe(steps=60, batch=4, crop_frames=48, rate=1e-2, warm_up_steps=5, checkpoint_steps=20)


def rows():
    """Each token stands for one latent."""
    torch.manual_seed(0)
    meanings, tokens = 2 * torch.randn(5, 4), torch.randint(5, (200,))
    return [Row(meanings[tokens], tokens, torch.arange(200) / 16, torch.randn(1, 16))]


def test_training_learns_and_a_resumed_run_ends_the_same(tmp_path, monkeypatch):
    data = rows()
    whole = train(Network(CONFIG), data, RECIPE, tmp_path / "whole.pt")
    loss = trainer._loss
    assert loss(whole, data, RECIPE, 999) < 0.8 * loss(Network(CONFIG), data, RECIPE, 999)

    def dies(network, rows, recipe, step):
        if step == 30:
            raise KeyboardInterrupt
        return loss(network, rows, recipe, step)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer, "_loss", dies)
        rows()
        train(Network(CONFIG), data, RECIPE, tmp_path / "cut.pt")
    resumed = train(Network(CONFIG), data, RECIPE, tmp_path / "cut.pt")
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict())
