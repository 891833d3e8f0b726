"""PyTorch on the GPU, in f32. Weights and templates are on the device beforehand, as ours are after a first call."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from workloads import Row, compare, nine_layers, noise

import clathra

torch.backends.cudnn.benchmark = True
torch.backends.cudnn.allow_tf32 = False
LENGTH, WINDOW = 1 << 20, 4096


def prepare(x: Any, w: Any, stride: int, pad: int, groups: int) -> Callable[[], Any]:
    weights = torch.from_numpy(w).cuda()
    return lambda: torch.conv2d(torch.from_numpy(x).cuda(), weights, None, stride, pad, 1, groups).cpu().numpy()


def loud_peaks(series: Any, threshold: float) -> Any:
    peaks = series.abs().view(-1, WINDOW).amax(1)
    return peaks[peaks > threshold].cpu().numpy()


def rows() -> Iterator[Row]:
    yield from nine_layers(64, "PyTorch", prepare)

    batch = noise(32, LENGTH)
    batch[:, 1000] = 9
    yield compare(
        "peaks.find, 32 x 2^20",
        lambda: abs(clathra.peaks.find(batch, 7, WINDOW, "window-max")[1]),
        "PyTorch",
        lambda: loud_peaks(torch.from_numpy(batch).cuda(), 7),
        1e-6,
    )

    templates, psd = noise(256, LENGTH // 2 + 1, seed=2), np.full(LENGTH // 2 + 1, 4, np.float32)
    templates[:, [0, -1]] = 0
    data = noise(LENGTH // 2 + 1) + np.float32(0.02) * templates[-1]
    bank = clathra.gw.MatchedFilter(templates, psd, start=0, end=LENGTH, window=WINDOW, mode="window-max", delta_f=1)
    weighted = torch.from_numpy(templates.conj() * (4 / psd) / np.sqrt(bank.sigmasq, dtype="f4")[:, None]).cuda()
    product = torch.zeros((256, LENGTH), dtype=torch.complex64, device="cuda")

    def search() -> Any:
        torch.mul(weighted, torch.from_numpy(data).cuda(), out=product[:, : len(data)])
        return loud_peaks(torch.fft.ifft(product, norm="forward"), 8)

    yield compare(
        "MatchedFilter.run, 256 templates of 2^20", lambda: abs(bank.run(data, 8).snr), "PyTorch", search, 1e-5
    )
