import torch

from examples import mnist_addition


def test_digits_are_learned_from_sums_alone(data, tmp_path):
    assert mnist_addition.main(quick=True, plot=tmp_path / "sums.png") > 0.85
    assert (tmp_path / "sums.png").stat().st_size > 1000


def test_two_digit_sums_train_on_made_up_glyphs():
    generator = torch.Generator().manual_seed(0)
    glyphs, digits = (
        torch.rand(10, 1, 28, 28, generator=generator),
        torch.randint(10, (1200,), generator=generator),
    )
    network = mnist_addition.fit(glyphs[digits], digits, length=2, epochs=9, seed=0)
    assert network(glyphs).argmax(1).tolist() == list(range(10))
