# Join a Ray cluster that is already running. Needs the `ray` extra and an MLflow server.
defaults:
  - ray
  - _self_
ray:
  init:
    address: auto
    object_store_memory: null  # Ray refuses the launcher's default when it joins a cluster
  remote:
    num_cpus: 1
