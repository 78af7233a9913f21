"""The built-in operators and strategies. They use only the public names of `neuroevo`."""
