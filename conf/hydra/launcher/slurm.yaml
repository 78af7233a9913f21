# One Slurm job for each job of the sweep. Needs the `slurm` extra and an MLflow server.
defaults:
  - submitit_slurm
  - _self_
cpus_per_task: 1
mem_gb: 4
timeout_min: 60
