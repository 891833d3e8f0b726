"""Every argument of every call, given values of the wrong type or shape."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import clathra
from clathra import conv, fft, gw, network, peaks, sparse, xray

MATRIX, SPECTRUM = np.array([[4.0, 1.0], [1.0, 3.0]]), np.arange(9) + 1j
MODEL = dict(cell=(9, 9, 9), space_group="P 1", elements=["C"], sites=[[0, 0, 0]])
BANK = dict(templates=[SPECTRUM], psd=np.ones(9), start=0, end=16, window=2, delta_f=1)
DATA = xray.Measurements([[1, 0, 0], [0, 2, 0]], [5, 4])
IMAGE = np.ones((1, 1, 3, 3))
ONNX = Path(__file__).parents[2] / "src/bin/clathra/selftest/samples/classifier.onnx"
FEED = {"x0": np.ones((1, 3, 8, 8))}
STRAIN = np.random.default_rng(0).standard_normal(16 * 128)
SEARCH = dict(strain=STRAIN, delta_t=1 / 128, pad_data=0, low_frequency_cutoff=20, snr_threshold=4)
SEARCH |= dict(segment_length=8, segment_start_pad=2, segment_end_pad=1, psd_segment_length=1)
TEMPLATES = dict(bank=dict(mass1=[30], mass2=[30]), approximant="IMRPhenomD")


def model():
    return xray.Model(**MODEL)


# These two leave out ONNX Runtime's options, which take anything.
def open_session(path_or_bytes, math="exact", device=None):
    return network.Session(path_or_bytes, math=math, device=device)


def run_session(output_names, input_feed):
    return network.Session(ONNX).run(output_names, input_feed)


CALLS = {
    "cg": lambda: (sparse.cg, dict(A=MATRIX, b=[6, 7])),
    "minres": lambda: (sparse.minres, dict(A=MATRIX, b=[6, 7])),
    "bicgstab": lambda: (sparse.bicgstab, dict(A=MATRIX, b=[6, 7])),
    "gmres": lambda: (sparse.gmres, dict(A=MATRIX, b=[6, 7], callback_type="x")),
    "Solver": lambda: (sparse.Solver, dict(A=MATRIX)),
    "solve": lambda: (sparse.Solver(MATRIX).solve, dict(b=[6, 7])),
    "Solver.update": lambda: (sparse.Solver(MATRIX).update, dict(A=MATRIX)),
    "Product": lambda: (sparse.Product, dict(A=MATRIX)),
    "matvec": lambda: (sparse.Product(MATRIX).matvec, dict(x=[1, 2])),
    "find": lambda: (peaks.find, dict(series=SPECTRUM, threshold=1, window=2)),
    "Peaks": lambda: (peaks.Peaks, dict(shape=9, window=2)),
    "Peaks.run": lambda: (peaks.Peaks(9, 2).run, dict(series=SPECTRUM, threshold=1)),
    "fft": lambda: (fft.fft, dict(a=SPECTRUM)),
    "rfft": lambda: (fft.rfft, dict(a=[1, 2])),
    "fftn": lambda: (fft.fftn, dict(a=np.ones((2, 2, 2)))),
    "irfftn": lambda: (fft.irfftn, dict(a=np.ones((2, 2, 2)))),
    "conv2d": lambda: (conv.conv2d, dict(input=IMAGE, weight=IMAGE)),
    "Session": lambda: (open_session, dict(path_or_bytes=ONNX)),
    "Session.run": lambda: (run_session, dict(output_names=None, input_feed=FEED)),
    "matched_filter": lambda: (gw.matched_filter, dict(template=SPECTRUM, data=SPECTRUM, delta_f=1)),
    "sigmasq": lambda: (gw.sigmasq, dict(htilde=SPECTRUM, delta_f=1)),
    "MatchedFilter": lambda: (gw.MatchedFilter, BANK),
    "MatchedFilter.run": lambda: (gw.MatchedFilter(**BANK).run, dict(data=SPECTRUM, threshold=1)),
    "snr": lambda: (gw.MatchedFilter(**BANK).snr, dict(data=SPECTRUM)),
    "MatchedFilter.update": lambda: (gw.MatchedFilter(**BANK).update, dict(templates=[SPECTRUM], psd=np.ones(9))),
    "update_psd": lambda: (gw.MatchedFilter(**BANK).update_psd, dict(psd=np.ones(9))),
    "highpass": lambda: (gw.highpass, dict(timeseries=STRAIN, frequency=10, delta_t=1 / 128)),
    "resample": lambda: (gw.resample_to_delta_t, dict(timeseries=STRAIN, delta_t=2, method="ldas", old_delta_t=1)),
    "gate_data": lambda: (gw.gate_data, dict(data=STRAIN, gate_params=[(9, 1, 1)], delta_t=1)),
    "detect_loud_glitches": lambda: (gw.detect_loud_glitches, dict(strain=STRAIN, delta_t=1 / 128)),
    "welch": lambda: (gw.welch, dict(timeseries=STRAIN, seg_len=64, seg_stride=32, delta_t=1)),
    "interpolate": lambda: (gw.interpolate, dict(series=np.ones(9), delta_f=1, old_delta_f=2)),
    "truncation": lambda: (gw.inverse_spectrum_truncation, dict(psd=np.ones(9), max_filter_len=4, delta_f=1)),
    "newsnr": lambda: (gw.newsnr, dict(snr=[5, 6], reduced_x2=[1, 2])),
    "Search": lambda: (gw.Search, SEARCH),
    "Search.run": lambda: (gw.Search(**SEARCH).run, TEMPLATES),
    "Model": lambda: (xray.Model, MODEL),
    "replace": lambda: (model().replace, {}),
    "unique_reflections": lambda: (model().unique_reflections, dict(d_min=3)),
    "structure_factors": lambda: (xray.structure_factors, dict(model=model(), hkl=[1, 0, 0])),
    "StructureFactors": lambda: (xray.StructureFactors, dict(model=model(), hkl=[[1, 0, 0]])),
    "StructureFactors.run": lambda: (xray.StructureFactors(model(), [[1, 0, 0]]).run, {}),
    "gradients": lambda: (xray.StructureFactors(model(), [[1, 0, 0]]).gradients, dict(d_target_d_f=[1])),
    "FModel": lambda: (xray.FModel, dict(model=model(), data=DATA)),
    "map": lambda: (xray.FModel(model(), DATA).map, {}),
}
# No argument can take these, except as a flag.
WRONG = [object(), {1: 2}, [[1], [2, 3]], [object()], np.ones((2,) * 5 + (0,), "U1"), np.array([None])]
# Some arguments can take these.
ODD = [
    None,
    "x",
    b"x",
    -1,
    0,
    2**70,
    2**31,
    1.5,
    np.nan,
    np.inf,
    1j,
    [],
    (),
    np.ones((0, 3)),
    np.ones((2,) * 6),
    np.ones(3),
]


def arguments(call):
    function, good = CALLS[call]()
    function(**good)
    parameters = inspect.signature(function).parameters
    return function, good, [name for name, parameter in parameters.items() if not isinstance(parameter.default, bool)]


@pytest.mark.parametrize("call", CALLS)
def test_a_wrong_type_is_refused_by_the_arguments_name(call):
    function, good, names = arguments(call)
    for name in names:
        for value in WRONG:
            with pytest.raises(clathra.Error) as caught:
                function(**{**good, name: value})
            assert isinstance(caught.value, TypeError | ValueError)
            assert re.search(rf"\b{name}\b", str(caught.value)), f"{name}={value!r}: {caught.value}"


@pytest.mark.parametrize("call", CALLS)
def test_an_odd_value_gives_a_result_or_one_of_our_errors(call):
    function, good, names = arguments(call)
    refusals = 0
    for name in names:
        for value in ODD:
            try:
                function(**{**good, name: value})
            except clathra.Error:
                refusals += 1
            except Exception as error:
                pytest.fail(f"{name}={value!r}: {error!r}")
    assert refusals >= len(names)


@pytest.mark.parametrize(
    ("call", "name", "value"),
    [
        ("cg", "A", np.ones((2, 3))),
        ("cg", "b", np.ones(3)),
        ("cg", "x0", np.ones(3)),
        ("cg", "M", np.eye(3)),
        ("solve", "b", np.ones((3, 2))),
        ("solve", "b", [1j, 1]),
        ("find", "series", np.ones((2, 2, 2))),
        ("find", "series", np.ma.masked_array([1, 9], [0, 1])),
        ("find", "threshold", [1, 2]),
        ("rfft", "a", SPECTRUM),
        ("conv2d", "input", np.ones((1, 2, 3, 3))),
        ("conv2d", "bias", np.ones(2)),
        ("conv2d", "stride", (1, 1, 1)),
        ("matched_filter", "data", np.ones(9)),
        ("matched_filter", "data", SPECTRUM[1:]),
        ("matched_filter", "psd", np.ones(8)),
        ("matched_filter", "delta_f", None),
        ("Model", "sites", np.ones((2, 3))),
        ("structure_factors", "hkl", np.ones((3, 2))),
        ("structure_factors", "form_factors", {"Cx": (1, 1, 1)}),
        ("gradients", "d_target_d_f", np.ones(2)),
    ],
)
def test_a_wrong_shape_is_refused_by_the_arguments_name(call, name, value):
    function, good, _ = arguments(call)
    with pytest.raises(clathra.Error, match=rf"\b{name}s?\b"):
        function(**{**good, name: value})


def test_an_array_that_cannot_fit_is_a_memory_error():
    with pytest.raises(MemoryError) as caught:
        peaks.Peaks((2**20, 2**30), 2**30).run(np.broadcast_to(np.complex64(0), (2**20, 2**30)), 1)
    assert isinstance(caught.value, clathra.Error)
