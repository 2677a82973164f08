"""CD-1 in torch at its quickest: a whole epoch is captured once, and replayed as one CUDA graph."""

import time

import torch

from benchmarks.harness import Contender


def torch_contender(X, n_hidden, batch_size, rate):
    rows = torch.from_numpy(X).cuda()
    weights = rows.new_zeros(X.shape[1], n_hidden)
    visible_biases, hidden_biases = rows.new_zeros(X.shape[1]), rows.new_zeros(n_hidden)

    def update(data):
        up = torch.addmm(hidden_biases, data, weights).sigmoid_()
        down = torch.addmm(visible_biases, torch.bernoulli(up), weights.T).sigmoid_()
        up_again = torch.addmm(hidden_biases, down, weights).sigmoid_()
        share = rate / len(data)
        weights.addmm_(data.T, up, alpha=share)
        weights.addmm_(down.T, up_again, alpha=-share)
        visible_biases.add_((data - down).sum(0), alpha=share)
        hidden_biases.add_((up - up_again).sum(0), alpha=share)

    update(rows[:batch_size])  # cuBLAS cannot start up during a capture
    torch.cuda.synchronize()
    graph, epochs = torch.cuda.CUDAGraph(), []
    with torch.cuda.graph(graph):
        for batch in rows.split(batch_size):
            update(batch)

    def fit(n_iter):
        torch.cuda.reset_peak_memory_stats()
        rows.copy_(torch.from_numpy(X))
        weights.normal_(0, 0.01)
        visible_biases.copy_(rows.mean(0).logit(1e-3))
        hidden_biases.zero_()
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(n_iter):
            graph.replay()
        torch.cuda.synchronize()
        epochs.append((time.perf_counter() - start) / n_iter)
        fitted = {"components": weights.T, "intercept_visible": visible_biases, "intercept_hidden": hidden_biases}
        return {name: values.cpu().numpy() for name, values in fitted.items()}

    return Contender("torch", fit, torch.cuda.max_memory_allocated, lambda: min(epochs))


def torch_transformer(X, components, biases):
    def transform(_):
        x, weights, offsets = (torch.from_numpy(array).cuda() for array in (X, components, biases))
        return {"hidden": torch.addmm(offsets, x, weights.T).sigmoid_().cpu().numpy()}

    return Contender("torch", transform, torch.cuda.max_memory_allocated)
