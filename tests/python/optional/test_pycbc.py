"""PyCBC's series and files as input, beside PyCBC's own results. It needs the reference cases too."""

import re
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import observation
import pytest
from igwn_ligolw import ligolw, lsctables, utils
from observation import BANK, RATE, START
from problems import assert_close
from pycbc import events, filter, frame, noise, psd, types, waveform
from pycbc.io.ligolw import default_null_value
from pycbc.strain import detect_loud_glitches, gate_data
from test_cases import cases, check_filter, check_peaks, settings

from clathra import gw, peaks
from clathra.inspiral import _options

EPOCH = 1126259446.25


@pytest.fixture(scope="module")
def problem():
    spectrum = psd.aLIGOZeroDetHighPower(8193, 1 / 8, 15)
    strain = noise.noise_from_psd(16384, 1 / 2048, spectrum, seed=1)
    strain.start_time = EPOCH
    template, _ = waveform.get_fd_waveform(
        approximant="TaylorF2", mass1=9, mass2=9, distance=600, f_lower=25, delta_f=1 / 8
    )
    template.resize(8193)
    return template, strain + template.cyclic_time_shift(5).to_timeseries().numpy(), spectrum


@pytest.mark.parametrize("in_time", [True, False])
def test_the_snr_is_pycbcs(problem, in_time):
    template, strain, spectrum = problem
    arguments = template, strain if in_time else strain.to_frequencyseries(), spectrum, 25, 800
    found, expected = gw.matched_filter(*arguments), filter.matched_filter(*arguments)
    assert isinstance(found, types.TimeSeries) and abs(found - expected).max() < 1e-4
    assert (found.start_time, found.delta_t, found.dtype) == (expected.start_time, expected.delta_t, expected.dtype)
    assert gw.sigma(template, spectrum, 25) == pytest.approx(filter.sigma(template, spectrum, 25))


def test_triggers_are_pycbcs_and_have_gps_times(problem):
    template, strain, spectrum = problem
    snr = filter.matched_filter(template, strain, spectrum, 25).astype(np.complex64)
    values, indices = events.ThresholdCluster(snr).threshold_and_cluster(3.0, 512)
    assert len(indices) > 2 and np.array_equal(peaks.find(snr, 3.0, 512), (indices, values))
    found = gw.MatchedFilter([template], spectrum, 25, start=0, end=16384, window=512).run(strain, 3)
    assert np.allclose(found.time, snr.sample_times.numpy()[indices], rtol=0, atol=1e-6)


def test_series_of_different_spacing_are_refused(problem):
    template, strain, spectrum = problem
    with pytest.raises(ValueError, match="psd"):
        gw.matched_filter(template, strain, types.FrequencySeries(spectrum.numpy(), delta_f=0.25), 25)


@cases("peaks", "psd.npy")
def test_filter_cases(folder):
    check_filter(folder, lambda values: types.FrequencySeries(values, delta_f=settings(folder)["delta_f"]))


@cases("peaks", "series.npy")
def test_peak_cases(folder):
    # PyCBC has no empty time series.
    check_peaks(folder, lambda values: types.TimeSeries(values, delta_t=1) if len(values) else types.Array(values))


def recorded(dtype=np.float64):
    """The simulated strain with a glitch, at the scale at which PyCBC keeps it in single precision."""
    samples = 1e21 * observation.strain()
    samples[20 * RATE] = 1000
    return types.TimeSeries(samples, 1 / RATE, epoch=START, dtype=dtype)


def assert_same_series(found, expected, tolerance):
    assert type(found) is type(expected) and (found.dtype, found._epoch) == (expected.dtype, expected._epoch)
    assert found.delta_f == pytest.approx(expected.delta_f, rel=1e-12)
    assert_close(found.numpy(), expected.numpy(), tolerance)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-5)])
def test_the_steps_on_strain_are_pycbcs(dtype, tolerance):
    series, gates = recorded(dtype), [(START + 20.3, 0.1, 0.27), (START + 0.1, 0.25, 0.25), (START - 9, 1, 1)]
    assert_same_series(gw.highpass(series, 15), filter.highpass(series, 15), tolerance)
    for arguments in [(series, 4 / RATE, "ldas"), (series, 2 / RATE), (series[:-3], 8 / RATE)]:
        assert_same_series(gw.resample_to_delta_t(*arguments), filter.resample_to_delta_t(*arguments), tolerance)
    times = detect_loud_glitches(series)
    assert gw.detect_loud_glitches(series) == [float(time) for time in times] == [START + 20]
    gates.append((times[0], 0.01, 0))
    assert gw.gate_data(series, gates) is series
    assert_same_series(series, gate_data(recorded(dtype), gates), tolerance)


@pytest.mark.parametrize(
    "arguments", [(), (1000, 700, "hann", "mean"), (1024, 512, "hann", "median-mean", 7), (512, 1001), (999, 500)]
)
def test_a_psd_is_pycbcs(arguments):
    estimate = psd.welch(recorded(), *arguments)
    assert_same_series(gw.welch(recorded(), *arguments), estimate, 1e-5)
    for grid in [(1 / 16,), (0.3,), (1 / 16, 100), (0.7, 900)]:
        assert_same_series(gw.interpolate(estimate, *grid), psd.interpolate(estimate, *grid), 1e-12)
    fine = psd.interpolate(estimate, 1 / 8, 4097)
    for cut in [(1024,), (333, "invasd", 20.1, 0, "hann"), (2048, "invasd", 20)]:
        found, expected = gw.inverse_spectrum_truncation(fine, *cut), psd.inverse_spectrum_truncation(fine, *cut)
        assert_same_series(found**-1, expected**-1, 1e-5)


@pytest.mark.parametrize("approximant", ["TaylorF2", "IMRPhenomD"])
@pytest.mark.parametrize(
    "more",
    [
        {},
        dict(spin1z=0.6, spin2z=-0.3, distance=400, inclination=2.2, coa_phase=0.7, lambda1=0),
        dict(mass1=3, f_lower=20.1, delta_f=0.3, f_final=128.2),
        dict(f_final=128),
        dict(f_final=128.1),
    ],
)
def test_a_waveform_is_pycbcs(approximant, more):
    parameters = dict(approximant=approximant, mass1=12, mass2=9, f_lower=20, delta_f=0.25) | more
    for found, expected in zip(gw.get_fd_waveform(**parameters), waveform.get_fd_waveform(**parameters), strict=True):
        assert_same_series(found, expected, 1e-3)
        assert np.array_equal(found.numpy() == 0, expected.numpy() == 0)


def test_a_waveform_is_a_series_in_a_program_that_does_not_import_pycbc():
    call = "get_fd_waveform(approximant='TaylorF2', mass1=9, mass2=9, f_lower=20, delta_f=0.25)"
    code = f"from clathra.gw import get_fd_waveform; assert {call}[0].sample_frequencies[4] == 1"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("ratio", [18, 100, 200, 826, 1000])
def test_an_extreme_imrphenomd_is_lalsuites_or_is_refused(ratio):
    masses = dict(mass1=200 * ratio / (1 + ratio), mass2=200 / (1 + ratio))
    for spin in (-1, -0.98, -0.9, 0.9, 0.97, 0.98, 0.99, 0.994, 1):
        parameters = dict(masses, approximant="IMRPhenomD", spin1z=spin, f_lower=15, delta_f=1 / 8)
        try:
            found = gw.get_fd_waveform(**parameters)[0].numpy()
        except ValueError as error:
            assert ratio > 100 and abs(spin) > 0.98 and "final spin" in str(error)
        else:
            expected = waveform.get_fd_waveform(**parameters)[0].numpy()
            assert np.linalg.norm(found - expected) < 5e-3 * np.linalg.norm(expected), spin


def test_newsnr_is_pycbcs():
    snr, reduced = np.linspace(4, 30, 9), np.linspace(0, 5, 9)
    assert_close(gw.newsnr(snr, reduced), events.ranking.newsnr(snr, reduced), 1e-14)
    assert gw.newsnr(8, 3) == pytest.approx(events.ranking.newsnr(8, 3))


def pycbc(program, *arguments):
    command = [sys.executable, Path(sys.executable).with_name(program), *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_every_option_of_pycbc_inspiral_is_known_with_its_number_of_values():
    listed = re.findall(r"^  (?:-\w, )?(--[\w-]+)( \S.*?)?(?:  |$)", pycbc("pycbc_inspiral", "--help"), re.MULTILINE)
    ours = _options.parser()._option_string_actions
    assert len(listed) > 130
    for name, values in listed:
        expected = ("+", "*") if "..." in values else (None,) if values and name != "--version" else (0,)
        assert ours[name].nargs in expected, name


def store():
    return dict(strain_file=None, hdf_store=observation.write_store("store.hdf"))


def frames():
    series = types.TimeSeries(observation.strain(), 1 / RATE, epoch=START)
    names = [f"H-TEST-{START + offset}-32.gwf" for offset in (0, 32)]
    for name, half in zip(names, (series[: 32 * RATE], series[32 * RATE :]), strict=True):
        frame.write_frame(name, "H1:STRAIN", half)
    return dict(strain_file=None, frame_files=names)


def table(name, rows):
    np.savetxt(name, rows)
    return name


def xml_bank():
    rows, document = lsctables.SnglInspiralTable.new(), ligolw.Document()
    for values in zip(*BANK.values(), strict=True):
        blank = {name.split(":")[-1]: default_null_value(name, kind) for name, kind in rows.validcolumns.items()}
        rows.append(lsctables.SnglInspiral(**blank | dict(zip(BANK, values, strict=True))))
    document.appendChild(ligolw.LIGO_LW()).appendChild(rows)
    utils.write_filename(document, "bank.xml.gz")
    return "bank.xml.gz"


SEARCHES = {
    "mass conditions, frames and gates": lambda: dict(
        frames(),
        approximant=["SPAtmplt:mtotal<10", "TaylorF2:mchirp<6", "IMRPhenomD:else"],
        gating_file=table("gates.txt", [[START + 40.1, 0.2, 0.3]]),
        bank_file=observation.write_bank("single.hdf", np.float32),
        psd_estimation="median-mean",
        psd_output="psd.txt",
    ),
    "ASD file, trigger times and no window": lambda: dict(
        store(),
        psd_estimation=None,
        asd_file=table("asd.txt", [[10, 3e-23], [60, 1e-23], [2000, 1.2e-23]]),
        trig_start_time=START + 20,
        trig_end_time=START + 47,
        cluster_window=0,
        snr_threshold=3.2,
        newsnr_threshold=3.3,
    ),
    "TaylorF2 of few bins": lambda: dict(
        store(),
        approximant="TaylorF2",
        bank_file=observation.write_bank("heavy.hdf", mass1=BANK["mass1"] + 30, mass2=BANK["mass2"] + 20),
        segment_length=4,
        segment_start_pad=1,
        segment_end_pad=1,
        psd_inverse_length=1,
        snr_threshold=3,
    ),
    "XML bank, PSD model and no chi-squared": lambda: dict(
        store(),
        bank_file=xml_bank(),
        psd_estimation=None,
        psd_model="aLIGOZeroDetHighPower",
        chisq_bins=None,
        newsnr_threshold=20,
        snr_threshold=7,
        cluster_function="symmetric",
    ),
}


@pytest.mark.parametrize("name", SEARCHES)
def test_the_commands_triggers_are_those_of_pycbc_inspiral(inspiral, tmp_path, name):
    changes = SEARCHES[name]()
    pycbc("pycbc_inspiral", *observation.arguments(tmp_path, output="theirs.hdf", **changes))
    theirs = "psd_output" in changes and np.loadtxt("psd.txt")
    found, expected = inspiral(**changes), observation.read("theirs.hdf")
    assert {key: value.dtype for key, value in found.items()} == {key: value.dtype for key, value in expected.items()}
    keys = [np.rec.fromarrays([file["template_hash"], file["end_time"]]) for file in (found, expected)]
    both, here, there = np.intersect1d(*keys, return_indices=True)
    assert len(both) >= 0.98 * max(50, *map(len, keys))
    for column, tolerance in dict(snr=3e-3, sigmasq=1e-3, template_duration=0.01, chisq=0.15).items():
        assert np.allclose(found.pop(column)[here], expected[column][there], tolerance, 0), column
    assert abs(np.exp(1j * found.pop("coa_phase")[here]) - np.exp(1j * expected["coa_phase"][there])).max() < 0.01
    for column, values in found.items():
        assert np.array_equal(
            *((values, expected[column]) if "/" in column else (values[here], expected[column][there]))
        )
    if "psd_output" in changes:
        assert np.allclose(np.loadtxt("psd.txt")[1000:-1], theirs[1000:-1], 1e-3, 0)


def test_a_frame_cache_gives_the_strain_of_its_frames(inspiral):
    names, expected = frames()["frame_files"], inspiral()
    lines = [f"H TEST {name[7:17]} 32 file://localhost{Path.cwd() / name}" for name in [*names, "H-TEST-1100000000"]]
    for name, text in {
        "frames.lcf": "\n".join(lines) + "\n",
        "unfinished.LCF": "\n".join(lines[::-1]),
        "windows.txt": "\ufeff# Hanford\r\n" + "\r\n \r\n".join(lines) + "\r\n\r\n",
    }.items():
        Path(name).write_bytes(text.encode())
        observation.assert_same(inspiral(strain_file=None, frame_cache=name), expected)
    for text, cause in [(lines[2], "lists no such frame"), (names[0], "cannot be read as a frame cache")]:
        Path("frames.lcf").write_text(text)
        assert cause in inspiral(1, strain_file=None, frame_cache="frames.lcf")


@pytest.mark.parametrize("spans", [[(0, 32)], [(32, 64)], [(0, 24), (32, 64)]])
def test_frames_that_miss_some_of_the_time_are_refused(inspiral, spans):
    series = types.TimeSeries(observation.strain(), 1 / RATE, epoch=START)
    names = [f"H-TEST-{START + start}-{end - start}.gwf" for start, end in spans]
    for name, (start, end) in zip(names, spans, strict=True):
        frame.write_frame(name, "H1:STRAIN", series[start * RATE : end * RATE])
    assert "--gps-end-time" in inspiral(1, strain_file=None, frame_files=names)


def test_a_psd_in_xml_gives_the_triggers_of_its_model(inspiral):
    psd.aLIGOZeroDetHighPower(16385, 1 / 32, 10).save("psd.xml.gz")
    found = inspiral(psd_estimation=None, psd_file="psd.xml.gz")
    expected = inspiral(psd_estimation=None, psd_model="aLIGOZeroDetHighPower")
    assert np.array_equal(found["end_time"], expected["end_time"]) and np.allclose(found["snr"], expected["snr"])


def test_pycbc_merges_the_commands_files(inspiral):
    bank = observation.write_bank("hashed.hdf", template_hash=np.arange(70, 0, -10))
    spans = [dict(trig_end_time=START + 25), dict(trig_start_time=START + 25, trig_end_time=START + 50)]
    spans += [dict(trig_start_time=START + 50, snr_threshold=99)]
    gating = dict(bank_file=bank, autogating_threshold=50, autogating_pad=0)
    first, second, _ = (inspiral(output=f"{number}.hdf", **gating, **span) for number, span in enumerate(spans))
    pycbc(
        "pycbc_coinc_mergetrigs",
        "--trigger-files",
        "2.hdf",
        "0.hdf",
        "1.hdf",
        "--bank-file",
        bank,
        "--output-file",
        "all.hdf",
    )
    with h5py.File("all.hdf") as file:
        merged = file["H1"]
        assert sorted(merged["end_time"]) == sorted([*first["end_time"], *second["end_time"]])
        assert merged["template_id"][merged["snr"][:].argmax()] == observation.SIGNAL_ROW
        assert (merged["search/end_time"][:] - START).tolist() == [25, 50, 58]
