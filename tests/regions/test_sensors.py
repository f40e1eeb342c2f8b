"""The searchlight over sensors."""

import literal
import mne
import numpy as np
import pandas as pd
import pytest
from literal import factorial

import neuroabstract as na
from neuroabstract.regions.sensors import adjacency

CONDITIONS = factorial(2, 3, runs=2)
SEARCH = {"factors": ["a", "b"], "regions": "searchlight:7cm", "permutations": 0, "n_jobs": 1}
MONTAGE = mne.channels.make_standard_montage("biosemi32")
INFO = mne.create_info(MONTAGE.ch_names, 10, "eeg").set_montage(MONTAGE)
AT = pd.DataFrame([channel["loc"][:3] for channel in INFO["chs"]], INFO.ch_names)


@pytest.fixture(autouse=True)
def quietly():
    with mne.use_log_level("error"):
        yield


def epochs_of(data, info=INFO):
    return mne.EpochsArray(data, info.copy(), metadata=CONDITIONS)


def near(channel, at=AT, metres=0.07):
    return np.linalg.norm(at - at.loc[channel], axis=1) <= metres


def test_each_searchlight_holds_the_good_channels_near_it(rng):
    data = rng.normal(size=(2, 12, 32, 2))
    both = [epochs_of(data[0]), epochs_of(data[1]).reorder_channels(INFO.ch_names[::-1])]
    both[0].info["bads"] = ["Cz"]
    result = na.parallelism(list(map(na.from_mne, both)), **SEARCH)
    rows = result.subjects.query("factor == 'a' and time == 0.1")
    assert len(rows) == 64
    for row in rows.itertuples():
        used = near(row.region) & ((AT.index != "Cz") | (row.subject == "02"))
        values = data[int(row.subject) - 1][:, used, 1]
        assert row.ps == pytest.approx(literal.ps(values, CONDITIONS, "a", "ab"))
    np.testing.assert_allclose(rows[[*"xyz"]], 1000 * AT.loc[rows["region"]], atol=1e-3)
    chosen = na.parallelism(na.from_mne(both[1]), **SEARCH, features=["O*", "PO*"]).table
    assert set(chosen["region"]) == {"O1", "Oz", "O2", "PO3", "PO4"}


def test_neighbours_are_those_of_mne():
    theirs = mne.channels.find_ch_adjacency(INFO, "eeg")[0].toarray() & ~np.eye(32, dtype=bool)
    ours = adjacency(1000 * AT.to_numpy()).toarray()
    np.testing.assert_array_equal(ours, theirs)


def test_channels_at_one_place_and_their_frequencies_share_a_centre(rng):
    info = mne.create_info(["M2", "M1", "M3", "N1", "N2", "P1"], 50, ["grad", "mag", "grad"] * 2)
    for channel, x in zip(info["chs"], [0, 0, 0, 0.03, 0.03, 0.2], strict=True):
        channel["loc"][:3] = x, 0, 0.1
    power = epochs_of(rng.normal(size=(12, 6, 40)), info).compute_tfr("morlet", [8, 12], n_cycles=1)
    table = na.parallelism(na.from_mne(power), **SEARCH, window="0:0.5").table
    assert dict(zip(table["region"], table["n_features"], strict=True)) == {
        "M1": 10,
        "N1": 10,
        "P1": 2,
    }


@pytest.fixture
def result(rng):
    """Of simulated EEG with a code for `a` around PO3, at 0.2 and 0.3 s."""
    data = rng.normal(size=(6, 12, 32, 5))
    code = rng.normal(size=(6, 1, 32, 1)) * near("PO3")[:, None] * [0, 0, 8, 8, 0]
    data += CONDITIONS["a"].to_numpy()[:, None, None] * code
    subjects = [na.from_mne(epochs_of(own)) for own in data]
    return na.parallelism(subjects, **SEARCH | {"permutations": 99}, correction="cluster")


def test_a_cluster_over_sensors_and_time_is_found_and_drawn(result):
    found = result.table.query("factor == 'a' and cluster == 1")
    assert (found["p_fwe"] <= 0.05).all()
    planted = {(name, time) for name in AT.index[near("PO3")] for time in (0.2, 0.3)}
    assert planted <= set(zip(found["region"], found["time"], strict=True))
    image = result.plot(factor="a", time=0.2).axes[0].images[0].get_array()
    rows, columns = np.nonzero(image[..., 3] == 1)  # What is significant lies back and left.
    assert rows.mean() < 0.35 * len(image) and columns.mean() < 0.47 * len(image)


@pytest.mark.slow
@pytest.mark.usefixtures("blank_pictures")
def test_a_saved_result_keeps_its_sensors_and_their_neighbours(result, tmp_path):
    result.save(tmp_path)
    loaded = na.load(tmp_path)
    assert loaded.kinds[0] == "topography"
    assert loaded._axes()[0].neighbours.nnz == 5 * adjacency(AT.to_numpy()).nnz + 32 * 8
    assert "A map of the sensors" in na.write_report(tmp_path).read_text()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_real_eeg_needs_positions_and_a_radius_that_reaches(data):
    file = data / "eeg-spatial-cue" / "sub-01-epo.fif"
    options = SEARCH | {"factors": ["side", "run"], "window": "0.1:0.3"}
    with pytest.raises(na.InputError, match=r"sub-01-epo.fif: .*Fp1.*set_montage"):
        na.parallelism(file, **options)
    epochs = mne.read_epochs(file).set_montage("biosemi64")
    with pytest.raises(na.InputError, match="cm apart, so each searchlight of 2 cm holds only one"):
        na.parallelism(na.from_mne(epochs), **options | {"regions": "searchlight:2cm"})
    table = na.parallelism(na.from_mne(epochs), **options | {"regions": "searchlight:9cm"}).table
    values = epochs.get_data(
        near("Oz", pd.DataFrame(epochs.get_montage().get_positions()["ch_pos"]).T, 0.09).nonzero()[
            0
        ]
    )
    means = values[..., (epochs.times >= 0.1) & (epochs.times < 0.3)].mean(axis=2)
    expected = literal.ps(means, epochs.metadata, "side", ["side", "run"])
    assert table.query("region == 'Oz' and factor == 'side'")["ps"].item() == pytest.approx(
        expected
    )
