# A baseline of Ismail and Jeng's Tables II and IV.
nodes: 7
activations: [sigmoid]
