"""SOMs on a CPU. Each takes the rows, the start (maps x units x features), the map's side and the radii."""

from sklearn.metrics import pairwise_distances_argmin

from benchmarks.harness import Contender


def argmin_alone(X, start, side, radius):
    """Only the search, once for each epoch."""

    def fit(n_iter):
        for _ in range(n_iter):
            pairwise_distances_argmin(X, start[0])
        return {}

    return Contender("sklearn's argmin", fit, max_repeats=3)


def somoclu_som(X, start, side, radius):
    """With std_coeff=1, its Gaussian is ours."""
    import somoclu

    def fit(n_iter):
        model = somoclu.Somoclu(side, side, initialcodebook=start[0].copy(), compactsupport=False, std_coeff=1)
        model.train(X, epochs=n_iter, radius0=radius[0], radiusN=radius[1], scale0=1, scaleN=1)
        return {}

    return Contender("Somoclu", fit, max_repeats=1, max_iter=2)


def minisom_som(X, start, side, radius):
    """It learns row by row, so its map is not ours; an epoch visits every row once."""
    from minisom import MiniSom

    def fit(n_iter):
        MiniSom(side, side, X.shape[1], sigma=radius[0], random_seed=0).train(X, n_iter, use_epochs=True)
        return {}

    return Contender("MiniSom", fit, max_repeats=1, max_iter=1)


def flowsom_som(X, start, side, radius):
    """Its SOM alone, which also learns row by row."""
    from flowsom.models import SOMEstimator

    def fit(n_iter):
        SOMEstimator(xdim=side, ydim=side, rlen=n_iter, seed=0).fit(X)
        return {}

    return Contender("FlowSOM", fit, max_repeats=1, max_iter=2)


PEERS = {"sklearn": argmin_alone, "somoclu": somoclu_som, "minisom": minisom_som, "flowsom": flowsom_som}
