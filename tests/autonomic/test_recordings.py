import gzip

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from affectdyn.errors import InputError
from affectdyn.inputs.recordings import read_recording

SIDECAR = {"SamplingFrequency": 2, "StartTime": -1, "Columns": ["cardiac", "scr"]}
CLEAN = "1\t10\n2\tn/a\n3\t30\n"


def read(tmp_path, text, **changes):
    path = tmp_path / "sub-01_physio.tsv.gz"
    path.write_bytes(gzip.compress(text.encode()))
    sidecar = {key: value for key, value in (SIDECAR | changes).items() if value is not None}
    return read_recording(path, sidecar)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\t\n"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\t", " \t "),
        CLEAN.replace("n/a", "nan"),
        CLEAN.replace("n/a", "Inf"),
        CLEAN.replace("n/a", ""),
        "\ufeff" + CLEAN,
        CLEAN.replace("10", '"10"'),
        "Cardiac\tSCR\n" + CLEAN,
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    recording = read(tmp_path, text)
    np.testing.assert_array_equal(recording.column("cardiac"), [1, 2, 3])
    np.testing.assert_array_equal(recording.column(" SCR"), [10, np.nan, 30])
    np.testing.assert_array_equal(recording.times, [-1, -0.5, 0])


def test_an_empty_line_of_one_column_is_a_missing_sample(tmp_path):
    recording = read(tmp_path, "\n1\n\n3\n", Columns=["scr"])
    np.testing.assert_array_equal(recording.column("scr"), [np.nan, 1, np.nan, 3])


@pytest.mark.parametrize(
    ("text", "changes", "cause"),
    [
        ("1\t2\t3\n", {}, "3 tab-separated column.*names 2"),
        ("1,2\n", {}, "1 tab-separated column"),
        ("1\t2\n1\t2\t3\n", {}, "different numbers of columns.*line 2"),
        ("1\t2\n1,5\t2\n", {}, "sample 2 of column 'cardiac' is '1,5'"),
        ("", {}, "is empty"),
        (CLEAN, {"StartTime": None}, "StartTime is missing"),
        (CLEAN, {"SamplingFrequency": "fast"}, "SamplingFrequency is 'fast'"),
        (CLEAN, {"SamplingFrequency": 0}, "above 0"),
        (CLEAN, {"Columns": None}, "lists its columns"),
        (CLEAN, {"Columns": ["cardiac", "cardiac"]}, "2 columns named"),
        (CLEAN, {"Columns": ["cardio", "scr"]}, "Did you mean 'cardio'"),
    ],
)
def test_faults_are_named(tmp_path, text, changes, cause):
    with pytest.raises(InputError, match=f"sub-01_physio.*{cause}"):
        read(tmp_path, text, **changes).column("cardiac")


@pytest.mark.parametrize(
    "content",
    [CLEAN.encode(), gzip.compress(CLEAN.encode() * 99, mtime=0)[:-12]],
    ids=["not gzipped", "cut short"],
)
def test_a_damaged_file_is_named(tmp_path, content):
    (tmp_path / "x.tsv.gz").write_bytes(content)
    with pytest.raises(InputError, match="cannot be read"):
        read_recording(tmp_path / "x.tsv.gz", SIDECAR)


_CELLS = st.sampled_from(
    ["1", "-2.5", "n/a", "", " ", '"', "x", "True", "1e999", "9" * 400, "\0", "\ufeff", "scr", "\r"]
)
_ROWS = st.lists(st.lists(_CELLS, max_size=3).map("\t".join), max_size=5).map("\n".join)
_JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("Units"), inner),
    max_leaves=3,
)


@settings(max_examples=400, suppress_health_check=list(HealthCheck))
@given(
    content=(_ROWS.map(str.encode) | st.binary(max_size=30)).map(gzip.compress) | st.binary(),
    columns=st.sampled_from([["scr"], ["cardiac", "scr"]]),
    changes=st.dictionaries(st.sampled_from([*SIDECAR, "Units", "scr"]), _JSON, max_size=1),
)
def test_any_file_gives_a_recording_or_a_clear_error(tmp_path, content, columns, changes):
    (path := tmp_path / "sub-01_physio.tsv.gz").write_bytes(content)
    try:
        recording = read_recording(path, SIDECAR | {"Columns": columns} | changes)
        values = [recording.column(at) for at in range(len(recording.columns))]
    except InputError as error:
        assert path.name in str(error)
        return
    assert np.isfinite(recording.times).all()
    for column in values:
        assert column.shape == recording.times.shape and not np.isinf(column).any()
        assert recording.per_volume(column, np.arange(3.0), 1).shape == (3,)


def test_a_row_of_empty_cells_keeps_its_place(tmp_path):
    recording = read(tmp_path, "1\t10\n\t\n3\t30\n")
    np.testing.assert_array_equal(recording.column("cardiac"), [1, np.nan, 3])


def test_units_come_from_either_layout(tmp_path):
    assert read(tmp_path, CLEAN, Units=["BPM", "V"], scr={"Units": "uS"}).units == ("BPM", "uS")


def test_volume_means_equal_the_mean_of_each_trs_samples(tmp_path):
    values = np.random.default_rng(0).normal(size=130)
    values[[35, 52]] = values[70:85] = np.nan
    text = "".join(f"{value}\n" for value in values)
    recording = read(tmp_path, text, Columns=["x"], SamplingFrequency=10, StartTime=-3)
    expected = np.append(np.nanmean(values[30:].reshape(5, 20), axis=1), np.nan)
    expected[2] = np.nan
    means = recording.per_volume(recording.column("x"), 1 + 2 * np.arange(6), 2)
    np.testing.assert_allclose(means, expected)


def test_a_recording_slower_than_the_scanner_fills_every_volume(tmp_path):
    recording = read(tmp_path, "0\n4\n", Columns=["x"], SamplingFrequency=1, StartTime=0)
    means = recording.per_volume(recording.column(0), 0.2 + 0.4 * np.arange(5), 0.4)
    np.testing.assert_allclose(means, [0, 0, 2, 4, 4], atol=1e-12)


def test_a_short_recording_is_refused(tmp_path):
    recording = read(tmp_path, CLEAN)
    recording.check_covers(0, 1, slack=0.5)
    with pytest.raises(InputError, match=r"lasts from -1\.0 to 0\.5 s"):
        recording.check_covers(0, 10, slack=0.5)
