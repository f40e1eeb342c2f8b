# The one file to edit. Paths are relative to the folder that Snakemake runs in.
# As it stands, it goes from OpenNeuro to the maps of Ito et al. 2022. See docs/cpro.md.

accession: ds003701  # null if bids_dir is already filled
bids_dir: ds003701
derivatives: null  # a folder of fMRIPrep or HCP output, to skip the download of images and fMRIPrep
out: results
task: cpro
participants: []  # such as ["013", "014"], in quotes; empty for everyone
exclude: []

fmriprep:
  image: fmriprep.sif  # built from `source` if it is not there
  source: docker://nipreps/fmriprep:25.2.7
  license: license.txt  # FreeSurfer's
  templateflow: templateflow  # fill it first if the compute nodes are offline
  scratch: scratch
  # sub-081 of ds003701 has no slice times, so ignoring them treats everybody alike.
  options: --cifti-output 91k --ignore slicetiming --dummy-scans 5 --return-all-components

glm: --preset ito2022  # options of run-glm

# To start from betas or epochs, name each subject's files. Of the keys above, only `out`,
# `participants` and `exclude` are then used.
patterns: null  # such as epochs/sub-{subject}_run-*-epo.fif

# Options of the command geometry, which gets a job for each subject. They may hold {subject}.
geometries:
  glasser: --region-set glasser
#  own: --conditions logs/sub-{subject}.tsv --factors colour,shape --window 0.1:0.4

# A folder in `out` for each. One with a geometry reads only that. One that is just a command reads
# everyone's patterns, as classifiers and the mean patterns of the paper must.
analyses:
  paper: ps --preset ito2022 --region-set glasser
  subjects: {geometry: glasser, command: ps}

# Network experiments, with a job per seed. They need the extra [ann], and none of the keys above
# but `out`.
networks: {}
#  layers: {command: layers, seeds: 40}
#  curve: {command: "incremental --sizes 4,8,16,32", seeds: 10}
