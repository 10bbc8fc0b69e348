"""The engine on a GPU against the CPU. Where there is none, a stand-in for CuPy is tested."""

import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import scipy

import napari_spem as spem
from napari_spem.algorithms.alignment.observations import PolarWorkspace
from napari_spem.algorithms.alignment.search import Search, shift_grid
from napari_spem.runtime.device import CPU, Gpu
from napari_spem.steps.stacks import PreparedParticles


class OnGpu(np.ndarray):
    """Like CuPy's arrays, it refuses to be computed with an array that is in memory."""

    __cuda_array_interface__ = None

    def get(self):
        return np.array(self)

    def __array_ufunc__(self, ufunc, method, *arguments, **options):
        return on_gpu(getattr(ufunc, method))(*arguments, **options)

    def __array_function__(self, function, types, arguments, options):
        return on_gpu(function)(*arguments, **options)


def unwrapped(value):
    if isinstance(value, list | tuple):
        return type(value)(map(unwrapped, value))
    if isinstance(value, np.ndarray):
        assert isinstance(value, OnGpu), "an array in memory met one on the GPU"
        return value.view(np.ndarray)
    return value


def wrapped(value):
    if isinstance(value, list):
        return list(map(wrapped, value))
    return value.view(OnGpu) if isinstance(value, np.ndarray) else value


def on_gpu(function):
    def call(*arguments, **options):
        options = {name: unwrapped(value) for name, value in options.items()}
        return wrapped(function(*unwrapped(arguments), **options))

    return call


class SparseOnGpu:
    def __init__(self, matrix):
        self.product = on_gpu(matrix.__matmul__)

    def __matmul__(self, dense):
        return wrapped(np.asfortranarray(self.product(dense)))  # as cuSPARSE leaves it


@pytest.fixture
def stand_in(monkeypatch):
    makers = ["empty", "zeros", "ones", "arange", "ascontiguousarray"]
    cupy = SimpleNamespace(
        **{name: on_gpu(getattr(np, name)) for name in makers},
        asarray=lambda *arguments: wrapped(np.array(*arguments)),
        cuda=SimpleNamespace(runtime=SimpleNamespace(getDeviceCount=lambda: 1)),
    )
    fft = {name: on_gpu(getattr(scipy.fft, name)) for name in ["fft", "rfft", "irfft", "irfft2"]}
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setitem(sys.modules, "cupyx.scipy.fft", SimpleNamespace(**fft))
    monkeypatch.setitem(sys.modules, "cupyx.scipy.sparse", SimpleNamespace(csr_matrix=SparseOnGpu))
    return cupy


@pytest.fixture(params=["stand-in", "real"])
def gpu(request, monkeypatch):
    """A list of the functions that ran there."""
    if request.param == "stand-in":
        request.getfixturevalue("stand_in")
    try:
        Gpu.checked()
    except spem.InputError as error:
        pytest.skip(str(error))
    calls, run = [], Gpu.run
    monkeypatch.setattr(Gpu, "run", lambda *given: calls.append(given[1]) or run(*given))
    return calls


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("best_only", [False, True])
@pytest.mark.parametrize("shrink", [1, 1.6])
def test_an_expectation_step_is_the_same_to_rounding(gpu, three_views, best_only, shrink):
    particles = replace(three_views, table=three_views.table.assign(rlnCtfBfactor=50))
    source, shifts = PreparedParticles(particles, None, 260).source, shift_grid(4, 0.4)

    def step_on(device):
        workspace = PolarWorkspace(replace(source, device=device), 0.4, shrink=shrink)
        seen, rings = workspace.observe(np.arange(source.count)), workspace.rings

        def expect(samples):
            harmonics = rings.samples_to_harmonics(samples[3:])
            references = rings.images_to_harmonics(rings.samples_to_images(samples[:3])) / 50
            priors = np.zeros(3), -(shifts**2).sum(1) / 8
            return Search(rings, references, shifts).expect(harmonics, *priors, 8, best_only)

        return seen, device.run(expect, seen.samples)

    (seen, expected), (seen_there, found) = step_on(CPU), step_on(Gpu())
    assert relative_error(seen_there.samples, seen.samples) < 1e-4
    assert relative_error(found.poses.score, expected.poses.score) < 1e-5
    assert np.mean(abs(found.poses.psi_deg - expected.poses.psi_deg) < 0.01) > 0.99
    assert np.mean(abs(found.memberships - expected.memberships) < 0.01) > 0.99
    assert relative_error(found.sums, expected.sums) < 0.02  # a tie may keep another cell


def test_classes_are_the_same(gpu, unposed):
    expected = spem.classify2d(unposed, classes=3, diameter=260)
    assert not gpu
    found = spem.classify2d(unposed, classes=3, diameter=260, gpu=True)
    assert gpu
    shared = pd.crosstab(found.labels, expected.labels).to_numpy()
    assert shared.max(1).sum() >= 0.99 * len(unposed) and len(set(shared.argmax(1))) == 3
    resolutions = (np.sort(it.table.rlnEstimatedResolution) for it in (found, expected))
    assert relative_error(*resolutions) < 0.1


def test_particles_with_no_ctf_are_aligned_the_same(gpu, unposed):
    rows = unposed.table.view == 0
    table = unposed.table[rows].drop(columns="rlnDefocusU")
    particles = replace(unposed, images=unposed.images[rows], table=table)
    found, expected = (spem.align2d(particles, diameter=260, gpu=it) for it in (True, False))
    assert gpu and relative_error(found.averages.pixels, expected.averages.pixels) < 0.05


@pytest.mark.parametrize("method", ["continuous", "projection"])
def test_poses_are_the_same(gpu, specimen, method):
    made = specimen(count=40, contrast=1)
    found, expected = (
        made.errors(spem.assign(made.unposed, made.map, diameter=260, method=method, gpu=it))
        for it in (True, False)
    )
    assert gpu and np.mean(abs(np.subtract(found, expected)) < 0.05) > 0.94


def test_without_cupy_the_message_says_what_to_install(unposed, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(spem.InputError, match="gpu extra"):
        spem.align2d(unposed, diameter=260, gpu=True)


def test_a_full_gpu_is_one_line(stand_in, unposed):
    def refuse(*_):
        raise MemoryError

    stand_in.asarray = refuse
    with pytest.raises(spem.InputError, match="memory is full"):
        spem.align2d(unposed, diameter=260, gpu=True)
