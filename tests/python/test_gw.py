import numpy as np
import pytest
from problems import assert_close, noise

from clathra import gw

DELTA_F, BINS, LENGTH = 0.25, 2049, 4096


@pytest.fixture
def problem(rng):
    """Three templates, and noise of the PSD with the second template in it at sample 1000."""
    psd = 1e-46 * (1 + np.arange(BINS) / 300)
    templates = 1e-24 * noise(rng, 3, BINS, dtype=complex)
    signal = 5 * templates[1] * np.exp(-2j * np.pi * np.arange(BINS) * 1000 / LENGTH)
    return templates, psd, np.sqrt(psd / (4 * DELTA_F)) * noise(rng, BINS, dtype=complex) + signal


def reference(template, psd, data, band):
    sigmasq = 4 * DELTA_F * (abs(template[band]) ** 2 / psd[band]).sum()
    product = np.zeros(LENGTH, complex)
    product[band] = (template.conj() * data / psd)[band]
    return 4 * DELTA_F * np.fft.ifft(product, norm="forward") / np.sqrt(sigmasq), sigmasq


def test_one_template_follows_the_formula(problem, work):
    templates, psd, data = problem
    for template in templates:
        work()
        snr, sigmasq = reference(template, psd, data, slice(80, 1600))
        assert_close(gw.matched_filter(template, data, psd, 20, 400, delta_f=DELTA_F), snr, 1e-5)
        assert_close(gw.matched_filter(template, data, psd, 20, 400, 4 * sigmasq, delta_f=DELTA_F), snr / 2, 1e-5)
        assert gw.sigma(template, psd, 20, 400, delta_f=DELTA_F) ** 2 == pytest.approx(sigmasq)
    assert work() == (0, 0)
    assert gw.sigmasq([0, 3, 4j, 9], delta_f=0.5) == 50


def test_a_bank_finds_the_signal(problem):
    templates, psd, data = problem
    bank = gw.MatchedFilter(templates, psd, 20, start=100, end=4000, window=50, chisq_bins=4, delta_f=DELTA_F)
    done = []
    found = bank.run(data, 6, progress=done.append)
    snr, sigmasq = reference(templates[1], psd, data, slice(80, BINS - 1))
    assert (found.template.tolist(), found.sample.tolist(), done[-1]) == ([1], [1000], 3)
    assert (found.time[0], found.sigmasq[0]) == pytest.approx((1000 / LENGTH / DELTA_F, sigmasq))
    assert found.snr[0] == pytest.approx(snr[1000], rel=1e-5) and 0 < found.chisq[0] < 30
    assert bank.whitened_variance == pytest.approx(1, abs=0.3)
    assert_close(bank.snr(data, 1), snr, 1e-5)

    bank.update(templates[::-1][[1, 0, 2]], 4 * psd)
    assert bank.run(data, 6).template.tolist() == [0] and bank.sigmasq[0] == pytest.approx(sigmasq / 4)
    with pytest.raises(ZeroDivisionError):
        bank.run(data, 6, progress=lambda _: 1 / 0)


def test_a_new_psd_gives_the_triggers_of_a_new_bank(problem, work):
    templates, psd, data = problem
    settings = dict(low_frequency_cutoff=20, start=100, end=4000, window=50, chisq_bins=4, delta_f=DELTA_F)
    other = psd * np.linspace(2, 0.5, BINS)
    expected = gw.MatchedFilter(templates, other, **settings).run(data, 3)
    bank = gw.MatchedFilter(templates, psd, **settings)
    bank.update_psd(other)
    found = bank.run(data, 3)
    assert len(found.sample) > 3 and np.array_equal(found.sample, expected.sample)
    for name in ("snr", "sigmasq", "chisq"):
        assert_close(getattr(found, name), getattr(expected, name), 1e-4)
    with pytest.raises(ValueError, match="psd"):
        bank.update_psd(psd[:-1])
