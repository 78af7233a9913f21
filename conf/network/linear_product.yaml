# The node of Ismail and Jeng's equation 9, for algorithm=self_evolving to grow.
activations: [linear, product]
