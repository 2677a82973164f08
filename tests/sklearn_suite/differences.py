"""scikit-learn's own tests that may fail with clcluster's classes, and why."""

_PRIVATE = "calls or watches a private method or function"
_STREAM = "holds only for the samples of scikit-learn's random stream"

DIFFERENCES = {
    "test_gaussian_mixture": {
        "test_check_weights": "improvement: the error names the largest and the least weight the right way round",
        "test_regularisation": "improvement: a collapsed component is held at a floor, with a warning",
        "test_score[float32]": "improvement: the mean is summed with more digits than a float32 mean has",
        "test_gaussian_mixture_precisions_init": _PRIVATE,
        "test_gaussian_mixture_all_init_does_not_estimate_gaussian_parameters": _PRIVATE,
    },
    "test_bayesian_mixture": {"test_compare_covar_type": _PRIVATE},
    "test_k_means": {"test_sample_weight_init": _PRIVATE, "test_sample_weight_zero": _PRIVATE},
    "test_rbm": {
        "test_transform": _PRIVATE,
        "test_sample_hiddens": _PRIVATE,
        "test_fit_gibbs": _STREAM,
        # With ours a weight ends at 1e-5, where the test's relative tolerance is under single precision's rounding.
        "test_convergence_dtype_consistency": _STREAM,
    },
}
