"""Networks: their layout, kernels, fitted models and exports."""
