"""Other tools' models of a table, each fitted and ready to `predict`."""

import warnings

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def perceptron(x: np.ndarray, y: np.ndarray):
    """scikit-learn's network of 50 units, by L-BFGS, on standardised inputs and targets."""
    network = MLPRegressor(hidden_layer_sizes=50, solver="lbfgs", max_iter=1000, random_state=0)
    regressor = make_pipeline(StandardScaler(), network)
    with warnings.catch_warnings(action="ignore"):  # that it ran out of iterations
        return TransformedTargetRegressor(regressor, transformer=StandardScaler()).fit(x, y)


def boosted_trees(x: np.ndarray, y: np.ndarray):
    """LightGBM, with the trees' size and number chosen by five-fold cross-validation."""
    import lightgbm

    rows, tried = lightgbm.Dataset(x, y), []
    common = {"objective": "l2", "min_data_in_leaf": 5, "num_threads": 1, "verbose": -1, "seed": 0}
    for leaves in (7, 31):
        settings = common | {"num_leaves": leaves, "early_stopping_round": 50}
        curve = lightgbm.cv(settings, rows, 2000, stratified=False)["valid l2-mean"]
        tried.append((min(curve), leaves, int(np.argmin(curve)) + 1))
    _, leaves, n_trees = min(tried)
    return lightgbm.train(common | {"num_leaves": leaves}, rows, n_trees)
