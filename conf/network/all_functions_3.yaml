# A baseline of Ismail and Jeng's Tables I and IV.
nodes: 3
activations: [linear, sinusoid, sigmoid, wavelet]
