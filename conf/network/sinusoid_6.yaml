# A baseline of Ismail and Jeng's Table II.
nodes: 6
activations: [sinusoid]
