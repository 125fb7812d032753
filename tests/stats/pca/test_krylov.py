import numpy as np
import pytest
from numpy.testing import assert_allclose

from exprlake.errors import InputError
from exprlake.stats.pca import krylov
from exprlake.stats.pca.krylov import BlockKrylov, multiply, principal_components, starting_basis
from tests.oracles.dense_svd import assert_agrees, centred, decaying


@pytest.mark.parametrize("shape", [(11, 500), (300, 40), (600, 1500), (2500, 30), (1500, 10), (401, 401)])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_agrees_with_a_dense_svd(shape, missing):
    values = decaying(*shape)
    values[np.random.default_rng(1).random(shape) < missing] = np.nan
    found = principal_components(values, 10)
    assert_agrees(values, found.variances / centred(values).var(0, ddof=1).sum(), found.scores_sk)
    assert_allclose(found.loadings_gk.T @ found.loadings_gk, np.eye(10), atol=1e-9)
    assert_allclose(centred(values) @ found.loadings_gk, found.scores_sk, atol=1e-3)
    assert_allclose(found.loadings_gk.max(0), np.abs(found.loadings_gk).max(0))


@pytest.mark.parametrize("spike", [0, 30])
def test_pure_noise_converges_through_restarts_even_beside_a_huge_component(spike):
    generator = np.random.default_rng(0)
    values = generator.normal(1000, 1, (900, 1200)) + spike * np.outer(*(generator.normal(size=n) for n in (900, 1200)))
    values = values.astype(np.float32)
    found = principal_components(values, 10)
    assert_agrees(values, found.variances / centred(values).var(0, ddof=1).sum(), found.scores_sk)


def solved(matrix, count, start):
    solver = BlockKrylov(count, start)
    while solver.basis is not None:
        solver.absorb(multiply(matrix, solver.basis))
    return solver


@pytest.mark.parametrize(("power", "count", "lacking"), [(0.5, 3, 0), (1, 10, 9)])
def test_an_exact_but_incomplete_start_does_not_hide_a_component(power, count, lacking):
    generator = np.random.default_rng(0)
    left, right = (np.linalg.qr(generator.normal(size=(n, 500)))[0] for n in (1200, 600))
    singular = np.arange(1, 501) ** -float(power)
    matrix = ((left * singular) @ right.T).astype(np.float32)
    start = starting_basis(np.delete(right[:, :33], lacking, axis=1).T.astype(np.float32), count, 0)
    loadings = solved(matrix, count, start).loadings()
    assert_allclose(np.square(matrix @ loadings).sum(axis=0), singular[:count] ** 2, rtol=1e-5)


def test_components_that_are_not_required_are_given_up_in_noise():
    generator = np.random.default_rng(0)
    values = centred(
        generator.normal(size=(600, 3)) @ generator.normal(size=(3, 600)) + generator.normal(size=(600, 600))
    )
    solver = BlockKrylov(12, starting_basis(values[:60].astype(np.float32), 12, 0), required=2)
    while solver.basis is not None:
        solver.absorb(multiply(values, solver.basis))
    assert (solver.passes, solver.settled, solver.converged) == (krylov.PATIENCE, 3, True)


def test_running_out_of_passes_is_not_called_convergence(monkeypatch):
    monkeypatch.setattr(krylov, "MAX_PASSES", 2)
    noise = np.random.default_rng(0).standard_normal((600, 600), np.float32)
    assert not solved(noise, 3, starting_basis(noise, 3, 0)).converged


@pytest.mark.parametrize("samples", [50, 500])
def test_too_little_variation_is_an_error(samples):
    with pytest.raises(InputError, match="only 0 directions"):
        principal_components(np.ones((samples, 20)), 2)
    with pytest.raises(InputError, match="only 1 direction, too few for 2 components"):
        principal_components(np.outer(np.arange(samples), np.arange(20)), 2)
