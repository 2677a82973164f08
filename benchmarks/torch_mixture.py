"""EM in torch, with the pass over the rows written as matrix products and compiled."""

import torch

from benchmarks.harness import Contender

REG_COVAR = 1e-6


@torch.compile
def full_sums(x, constants, means, factors):
    k, d = means.shape
    whitened = (x @ factors.transpose(0, 1).flatten(1)).unflatten(1, (k, d)) - (means[:, None] @ factors)[:, 0]
    shares = (constants - whitened.square().sum(2) / 2).softmax(1)
    products = (x[:, :, None] * x[:, None]).flatten(1)
    return shares.sum(0), shares.T @ x, (shares.T @ products).unflatten(1, (d, d))


@torch.compile
def diagonal_sums(x, constants, means, factors):
    precisions, powers = factors.square(), torch.cat([x, x.square()], 1)
    terms = torch.cat([means * precisions, -precisions / 2], 1)
    shares = torch.addmm(constants - (means.square() * precisions).sum(1) / 2, powers, terms.T).softmax(1)
    return shares.sum(0), *(shares.T @ powers).chunk(2, 1)


def torch_contender(X, start, full):
    def fit(n_iter):
        torch.cuda.reset_peak_memory_stats()
        x, means = torch.from_numpy(X).cuda(), torch.from_numpy(start).cuda()
        k, d = means.shape
        identity = torch.eye(d, dtype=x.dtype, device="cuda")
        weights, factors = (
            x.new_full((k,), 1 / k),
            identity.repeat(k, 1, 1) if full else torch.ones_like(means),
        )
        for _ in range(n_iter):
            constants = weights.log() + (factors.diagonal(dim1=1, dim2=2) if full else factors).log().sum(1)
            counts, sums, squares = (full_sums if full else diagonal_sums)(x, constants, means, factors)
            weights, means = counts / len(x), sums / counts[:, None]
            if full:
                covariances = (
                    squares / counts[:, None, None] - means[:, :, None] * means[:, None] + REG_COVAR * identity
                )
                lower = torch.linalg.cholesky_ex(covariances)[0]
                factors = torch.linalg.solve_triangular(lower, identity, upper=False).mT.contiguous()
            else:
                covariances = squares / counts[:, None] - means.square() + REG_COVAR
                factors = covariances.rsqrt()
        return {
            "weights": weights.cpu().numpy(),
            "means": means.cpu().numpy(),
            "covariances": covariances.cpu().numpy(),
        }

    return Contender("torch.compile", fit, torch.cuda.max_memory_allocated)
