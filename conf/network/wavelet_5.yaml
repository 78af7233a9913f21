# A baseline of Ismail and Jeng's Table IV.
nodes: 5
activations: [wavelet]
