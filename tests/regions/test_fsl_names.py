"""The names of an atlas's keys in FSL's XML."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from bids_study import read_tsv, write_tsv
from literal import factorial

import neuroabstract as na
from neuroabstract.regions.names import key_names

NAMES = ["Frontal Pole", "Heschl's Gyrus (H1, H2)", "Área 3 & 4"]


def write_xml(kind, first):
    labels = [
        f'<label index="{index}" x="1" y="2" z="2">{name.replace("&", "&amp;")} </label>'
        for index, name in enumerate(NAMES, first)
    ]
    Path("names.xml").write_text(
        f'<?xml version="1.0" encoding="ISO-8859-1"?>\n<atlas><header><type>{kind}</type>'
        f"</header><data>{''.join(labels[::-1])}</data></atlas>",
        encoding="latin-1",
    )


@pytest.mark.parametrize(("kind", "first"), [("Label", 1), ("Probabalistic", 0)])
def test_each_parcel_gets_its_own_name(cli, rng, blank_pictures, kind, first):
    write_xml(kind, first)
    keys = np.repeat([0, 1, 2, 3], [7, 2, 3, 4]).reshape(4, 2, 2).astype(np.int16)
    nib.Nifti1Image(keys, np.eye(4)).to_filename("atlas.nii")
    nib.Nifti1Image(rng.normal(size=(4, 2, 2, 4)), np.eye(4)).to_filename("sub-01.nii")
    write_tsv(factorial(2, 2), "c.tsv")
    flags = "--conditions c.tsv --factors a,b --permutations 0 --region-set atlas.nii"
    assert cli("ps", "sub-01.nii", *flags.split(), "--region-names", "names.xml").err == ""
    sizes = read_tsv("ps/ps.tsv").groupby("region")["n_features"].first()
    assert sizes[NAMES].tolist() == [2, 3, 4]


def test_other_xml_is_refused(cli):
    write_xml("Probabilistic", 0)
    assert key_names("names.xml") == dict(enumerate(NAMES, 1))
    write_xml("Other", 0)
    with pytest.raises(na.InputError, match=r"names\.xml: This is not the XML"):
        key_names("names.xml")
    Path("names.xml").write_text("<atlas><header>")
    with pytest.raises(na.InputError, match=r"names\.xml cannot be read"):
        key_names("names.xml")
