"""The steps of a search on arrays, against SciPy and formulas, and the whole of it on a known signal."""

import numpy as np
import pytest
from observation import BANK, PSD, RATE, SETTINGS, SIGNAL_ROW, SIGNAL_SNR, SIGNAL_TIME, START, strain
from problems import assert_close
from scipy import signal

import clathra
from clathra import gw

PAIR = dict(mass1=10, mass2=8, delta_f=0.25, f_lower=20)


@pytest.fixture(scope="module")
def search():
    return gw.Search(strain(), delta_t=1 / RATE, epoch=START, **SETTINGS)


def test_the_high_pass_has_its_gain():
    tone = np.sin(2 * np.pi * 20 * np.arange(8192) / RATE)
    assert_close(gw.highpass(tone, 20, delta_t=1 / RATE)[3000:5000], 0.9**0.5 * tone[3000:5000], 1e-6)


def test_resampling_is_a_kaiser_filter_one_sample_early():
    expected = np.convolve(strain(), signal.firwin(41, 0.5, window=("kaiser", 5)), "same")[1::2]
    assert_close(
        gw.resample_to_delta_t(strain(), 2 / RATE, "ldas", old_delta_t=1 / RATE)[20:-20], expected[20:-20], 1e-9
    )


@pytest.mark.parametrize("factor", [2, 3, 8])
def test_resampling_is_by_default_a_butterworth_filter(factor):
    corner = np.arctan(np.tan(np.pi / 2 / factor) * (10**0.5 - 1) ** (-1 / 40)) * 2 / np.pi
    expected = signal.sosfiltfilt(signal.butter(20, corner, output="sos"), strain())[::factor]
    found = gw.resample_to_delta_t(strain(), factor / RATE, old_delta_t=1 / RATE)
    assert len(found) == len(strain()) // factor
    assert_close(found[500:7000], expected[500:7000], 1e-9)
    assert np.array_equal(gw.resample_to_delta_t(strain(), 1, old_delta_t=1), strain())


def test_a_glitch_is_found_and_gated():
    loud = strain().copy()
    loud[20 * RATE] = 1e-18
    (time,) = gw.detect_loud_glitches(loud, delta_t=1 / RATE, epoch=START)
    gated = gw.gate_data(loud, [(time, 0.25, 0.5)], delta_t=1 / RATE, epoch=START)
    assert time == START + 20 and np.flatnonzero(gated == 0).tolist() == list(range(20224, 20736))
    assert np.array_equal(gated[: 19 * RATE], loud[: 19 * RATE]) and loud[20 * RATE] == 1e-18


def test_a_psd_is_estimated_interpolated_and_truncated():
    psd = gw.welch(strain(), 512, 256, avg_method="mean", delta_t=1 / RATE)
    assert_close(psd, signal.welch(strain(), RATE, np.hanning(512), noverlap=256, detrend=False)[1], 1e-5)
    fine = gw.interpolate(psd, 0.5, 1030, old_delta_f=2)
    assert_close(fine, np.interp(np.arange(1030) / 2, np.arange(257) * 2, psd), 1e-12)
    smooth = gw.inverse_spectrum_truncation(fine[:1025], 256, low_frequency_cutoff=20, trunc_method="hann", delta_f=0.5)
    assert smooth[100:900].mean() == pytest.approx(PSD, rel=0.1, abs=0) and smooth[2] > 1e4 * PSD
    assert smooth[100:900].std() < fine[100:900].std()


def test_a_waveform_follows_its_distance_and_orientation():
    face_on, _ = gw.get_fd_waveform(PAIR, approximant="TaylorF2")
    plus, cross = gw.get_fd_waveform(PAIR, approximant="TaylorF2", distance=10, inclination=np.pi / 3, f_final=100)
    assert (len(face_on), np.flatnonzero(face_on)[0]) == (978, 80)
    assert abs(face_on[80] / face_on[640]) == pytest.approx(8 ** (7 / 6), rel=1e-5)
    assert_close(plus, face_on[:401] * 0.0625, 1e-6)
    assert_close(cross, face_on[:401] * -0.05j, 1e-6)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("method", lambda: gw.resample_to_delta_t(strain(), 2, "fir", old_delta_t=1)),
        ("filter_order", lambda: gw.highpass(strain(), 0.1, 4, delta_t=1)),
        ("window", lambda: gw.welch(strain(), window=np.ones(4096), delta_t=1)),
        ("span", lambda: gw.welch(strain(), 1000, 1000, require_exact_data_fit=True, delta_t=1)),
        ("which_spectrum", lambda: gw.inverse_spectrum_truncation(np.ones(9), 4, "invpsd", delta_f=1)),
        ("q", lambda: gw.newsnr(5, 2, q=4)),
        *[
            (name, lambda change={name: value}: gw.get_fd_waveform(PAIR, **{"approximant": "TaylorF2", **change}))
            for name, value in dict(spin1x=0.1, lambda2=300, f_ref=50, phase_order=4, mass=3, approximant="EOB").items()
        ],
        ("ends at", lambda: gw.get_fd_waveform(PAIR, approximant="TaylorF2", f_final=1000)),
    ],
)
def test_what_pycbc_would_answer_otherwise_is_refused(name, call):
    with pytest.raises(clathra.InvalidInputError, match=name):
        call()


def test_a_search_finds_the_signal(search):
    done = []
    found = gw.search(strain(), BANK, "IMRPhenomD", progress=done.append, delta_t=1 / RATE, epoch=START, **SETTINGS)
    top = found.newsnr.argmax()
    assert (found.template[top], done[-1]) == (SIGNAL_ROW, 7) and abs(found.end_time[top] - SIGNAL_TIME) < 0.004
    assert abs(found.snr[top]) == pytest.approx(SIGNAL_SNR, abs=3)
    assert_close(found.newsnr, gw.newsnr(abs(found.snr), found.chisq / 6), 1e-6)
    assert search.searched_times == (START + 18, START + 58) and search.gates.shape == (0, 3)
    assert [np.median(psd) for psd in search.psds] == pytest.approx([PSD] * 3, rel=0.15, abs=0)

    records = np.rec.fromarrays(list(BANK.values()), names=list(BANK))
    assert len(search.run(records[:0], "IMRPhenomD").snr) == 0
    assert np.array_equal(search.run(records, "IMRPhenomD").snr, found.snr)
    with pytest.raises(ZeroDivisionError):
        search.run(BANK, "IMRPhenomD", progress=lambda _: 1 / 0)


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("mtotal<10", [0, 6]),
        ("(mchirp < 5) & (q > 2)", [6]),
        ("9 < mass1 + mass2 <= 13 and not spin1z < 0", [4, 6]),
        ("(abs(chi_eff) < 1e-3) | (eta**0.5 < 0.45)", [0, 6]),
    ],
)
def test_the_first_condition_that_holds_gives_the_approximant(search, condition, rows):
    names = ["SPAtmplt" if row in rows else "IMRPhenomD" for row in range(7)]
    found = search.run(BANK, [f"SPAtmplt:{condition}", "IMRPhenomD:mass1>0", "TaylorF2:else"])
    assert np.array_equal(found.snr, search.run({**BANK, "approximant": names}).snr)


@pytest.mark.parametrize(
    "condition",
    [
        "mtotal<",
        "mass<4",
        "mtotal",
        "mtotal<4 & q<2",
        "mass1.size>1",
        "save('x', q)",
        "print(1)",
        "add(q,q,q)>1",
        "'a'",
    ],
)
def test_a_condition_is_arithmetic_and_nothing_else(search, condition):
    with pytest.raises(clathra.InvalidInputError, match="condition"):
        search.check(BANK, [f"SPAtmplt:{condition}", "IMRPhenomD"])
