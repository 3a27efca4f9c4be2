"""The network against SciPy's correlation, and its repeatability."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.signal import correlate

torch = pytest.importorskip("torch", reason="the CNN needs the cnn extra")
network = pytest.importorskip("gliomakit.learning.network")

PATCHES = np.random.default_rng(0).normal(size=(10, 3, 13, 13, 13)).astype(np.float32)
POSITIVE = np.arange(10) % 2 == 0


@pytest.fixture(autouse=True, params=["cpu", "gpu"])
def device(request, monkeypatch):
    if request.param == "cpu":
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    elif not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")


def train(seed=0):
    return network.train(PATCHES, POSITIVE, 3, seed)


def log_odds_by_scipy(weights, values):
    for layer in range(4):
        kernels = zip(weights[f"weight{layer}"], weights[f"bias{layer}"], strict=True)
        values = np.concatenate([correlate(values, kernel, "valid") + bias for kernel, bias in kernels])
        if layer < 3:
            values = np.maximum(values, 0)
        if layer == 0:
            values = correlate(values, np.full((1, 3, 3, 3), 1 / 27), "valid")[:, ::2, ::2, ::2]
    return (values[1] - values[0]).item()


@pytest.mark.parametrize("onednn", [True, False])
def test_the_plain_arrays_are_the_documented_network(onednn, monkeypatch):
    if not onednn:
        monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    weights, volume = train(), np.random.default_rng(1).normal(size=(3, 15, 14, 16))
    patches = np.array([volume[:, x : x + 13, y : y + 13, z : z + 13] for x, y, z in np.ndindex(3, 2, 4)])
    expected = [log_odds_by_scipy(weights, patch) for patch in patches]
    assert np.ptp(expected) > 0.01
    np.testing.assert_allclose(network.patch_log_odds(weights, patches), expected, atol=1e-4)
    np.testing.assert_allclose(network.dense_log_odds(weights, volume), np.reshape(expected, (3, 2, 4)), atol=1e-4)


def test_the_same_seed_gives_the_same_weights_whatever_the_threads():
    def as_bytes(seed):
        return [array.tobytes() for array in train(seed).values()]

    before, runs = torch.get_num_threads(), []
    for threads in (1, 3):
        torch.set_num_threads(threads)
        runs.append(as_bytes(0))
        assert torch.get_num_threads() == threads
    with ThreadPoolExecutor(3) as pool:
        runs += pool.map(as_bytes, [0, 0, 0])
    torch.set_num_threads(before)
    assert all(run == runs[0] for run in runs)
    assert as_bytes(1) != runs[0]


def test_replaying_recorded_steps_gives_the_weights_of_plain_steps(monkeypatch):
    if not torch.cuda.is_available():
        pytest.skip("steps are recorded only on a GPU")
    replayed = network.train(PATCHES[:9], POSITIVE[:9], 3, 0)
    monkeypatch.setattr(network, "_replayed", lambda step: step)
    np.testing.assert_equal(replayed, network.train(PATCHES[:9], POSITIVE[:9], 3, 0))


def test_a_network_that_falls_silent_is_trained_anew(monkeypatch):
    def first_silent(channels, rng):
        monkeypatch.setattr(network, "_initial", initial)
        return (array - 100 * (array.ndim == 1) for array in initial(channels, rng))

    initial = network._initial
    monkeypatch.setattr(network, "_initial", first_silent)
    assert np.ptp(network.patch_log_odds(train(), PATCHES)) > 0.01


def test_augmentation_gives_eight_different_views_that_keep_the_center_and_the_slices():
    views = network.augmented(PATCHES).reshape(8, *PATCHES.shape)
    assert len({view.tobytes() for view in views}) == 8
    assert (views[..., 6, 6, :] == PATCHES[..., 6, 6, :]).all()


def test_it_needs_no_bridge_between_pytorch_and_numpy(monkeypatch):
    """PyTorch 2.2, the last for Intel macOS, has none under numpy 2."""
    for owner, name in ((torch, "from_numpy"), (torch, "as_tensor"), (torch.Tensor, "numpy")):
        monkeypatch.setattr(owner, name, None)
    assert np.isfinite(network.patch_log_odds(train(), PATCHES)).all()
