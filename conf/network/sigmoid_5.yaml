# A baseline of Ismail and Jeng's Table I.
nodes: 5
activations: [sigmoid]
