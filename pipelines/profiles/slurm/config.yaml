executor: slurm
jobs: 50
local-cores: 2
resources:
  downloads: 1
keep-going: true  # one bad subject does not stop the others
rerun-incomplete: true
printshellcmds: true
latency-wait: 60  # seconds for a file to show on a network disk

# Fill these in if your cluster has no defaults:
# default-resources:
#   slurm_account: my-lab
#   slurm_partition: normal

# Minutes. The Snakefile gives each rule's threads and mem_mb, which can be overridden here too.
set-resources:
  fmriprep:
    runtime: 2160
  run_glm:
    runtime: 20
  geometry:
    runtime: 20
  analysis:
    runtime: 120
  network_seed:
    runtime: 120
  networks:
    runtime: 10
