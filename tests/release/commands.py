"""The commands that each release ran, in order, by the names of their output folders."""

_SURFACE = "glm-surface --region-set inputs/atlas.dlabel.nii --permutations 40"
_ARRAYS = (
    "inputs/arrays --conditions inputs/conditions.tsv --factors colour,shape "
    "--region-set inputs/regions.tsv --permutations 40"
)
_SHORT = "--seeds 2 --max-rounds 3 --max-epochs 2 --n-jobs 1"

FIRST = {
    "glm-surface": "run-glm inputs/surface --factors a,b",
    "glm-volume": "run-glm inputs/volume --factors a,b --method lss --noise-model ar1",
    "export-table": "export glm-surface --region-set inputs/atlas.dlabel.nii",
    "export-dscalar": "export glm-surface --to dscalar",
    "check": "check inputs/surface --factors a,b",
    "ps-surface": f"ps {_SURFACE}",
    "ps-volume": "ps glm-volume --region-set inputs/atlas.nii.gz --permutations 40",
    "ps-systems": "ps inputs/parcels.tsv --factors colour,shape --permutations 0 "
    "--region-set systems",
    "ps-parcels": "ps inputs/rule-patterns --conditions inputs/rules.tsv --permutations 0 "
    "--factors logic_rule,sensory_rule,motor_rule --region-set inputs/rule-regions.tsv",
    "ps": f"ps {_ARRAYS}",
    "ps-preset": f"ps {_ARRAYS} --preset ito2022",
    "ps-group-mean": f"ps {_ARRAYS} --level group-mean --correction max",
    "ps-within-run": f"ps {_ARRAYS} --null within-run --shuffle shared --seed 3",
    "ps-free": f"ps {_ARRAYS} --null free --family regions-and-factors --select accuracy=1",
    "ps-random-effects": f"ps {_ARRAYS} --test random-effects --normalize feature",
    "ps-prevalence": f"ps {_ARRAYS} --test prevalence --remove-mean",
    "ps-fdr": f"ps {_ARRAYS} --fdr --normalize shrinkage",
    "decode": f"decode {_ARRAYS}",
    "decode-ridge": f"decode {_SURFACE} --classifier ridge --alpha 2 --test random-effects",
    "decode-preset": f"decode {_ARRAYS} --preset ito2022",
    "ccgp": f"ccgp {_ARRAYS}",
    "shatter": f"shatter {_ARRAYS} --splits 5 --average",
    "contrast": f"contrast {_ARRAYS} --by accuracy=1,0",
    "compare-groups": "compare ps inputs/participants.tsv --groups group --permutations 15",
    "compare-score": "compare decode inputs/participants.tsv --score age --permutations 40",
    "codes": "codes ps decode ccgp",
    "power": "power inputs/cells.tsv --factors colour,shape --effect 0.4 --subjects 6 "
    "--features 10 --n-regions 3 --simulations 20",
    "behavior": "behavior inputs/cpro",
    "ann-zero-shot": f"ann zero-shot --regimes vanilla,primitives {_SHORT}",
    "ann-layers": f"ann layers {_SHORT}",
    "gdln": "gdln --contexts 2 --seeds 1 --steps 200 --rate 0.02 --width 40 --n-jobs 1",
    "hierarchy": "hierarchy --brain ps-parcels --network ann-layers --permutations 40",
}

_TIMED = (
    "inputs/timed --conditions inputs/timed.tsv --factors colour,shape --times=0:0.1 "
    "--permutations 40"
)
_VOLUME = "second-glm --region-set searchlight:3mm --permutations 40"

SECOND = {
    "second-glm": "run-glm inputs/volume --factors a,b",
    "second-searchlight": f"ps {_VOLUME} --correction tfce",
    "second-time": f"ps {_TIMED} --correction cluster",
    "second-population": f"decode {_TIMED} --level pseudo-population",
    "second-transfer": f"transfer {_ARRAYS} --across shape",
    "second-transfer-time": f"transfer {_TIMED} --across time",
    "second-shatter": f"shatter {_TIMED}",
    "second-dimension": f"dimension {_ARRAYS.removesuffix(' --permutations 40')}",
    "second-between": f"contrast {_ARRAYS} --between strong,weak",
    "second-compare": "compare second-transfer inputs/participants.tsv --groups group",
    "second-compare-shatter": "compare second-shatter inputs/participants.tsv --score age",
}

COMMANDS = FIRST | SECOND
