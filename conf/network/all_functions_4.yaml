# A baseline of Ismail and Jeng's Table II.
nodes: 4
activations: [linear, sinusoid, sigmoid, wavelet]
