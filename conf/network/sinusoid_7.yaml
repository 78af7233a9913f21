# A baseline of Ismail and Jeng's Table IV.
nodes: 7
activations: [sinusoid]
