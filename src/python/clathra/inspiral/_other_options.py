"""The options of `pycbc_inspiral` that are not implemented. Each is refused if it would change the triggers."""

import argparse
from typing import Any

from clathra.inspiral._errors import UsageError

# These change the triggers or their columns, except with the values listed.
_REFUSED: dict[str, tuple[float | str, ...]] = {
    "order": (-1, 7),
    "cluster-method": ("window",),
    "downsample-factor": (1,),
    "gating-method": ("taper",),
    "invpsd-trunc-which-spectrum": ("invasd",),
    "normalize-strain": (0, 1),
    **dict.fromkeys(["chisq-threshold", "autochi-number-points", "autochi-stride", "autochi-max-valued-dof"], (0,)),
    **dict.fromkeys(["keep-loudest-interval", "invpsd-trunc-low-freq-fill-value", "strain-low-pass"], (0,)),
    "taper-data": (0,),
    **dict.fromkeys(["max-template-length", "bank-veto-bank-file", "sgchisq-snr-threshold", "psdvar-segment"], ()),
    **dict.fromkeys(["frame-type", "frame-sieve", "fake-strain", "fake-strain-from-file", "witness-frame-type"], ()),
    **dict.fromkeys(["injection-file", "sgburst-injection-file", "injection-frame-type", "injection-frame-files"], ()),
    **dict.fromkeys(["psd-extra-args", "zpk-z", "zpk-p", "zpk-k", "enable-q-transform"], ()),
}
# These concern only how PyCBC runs, or only adjust one of those above.
_WITHOUT_EFFECT = """
    update-progress update-progress-file user-tag finalize-events-template-rate gpu-callback-method
    checkpoint-interval require-valid-checkpoint checkpoint-exit-maxtime checkpoint-exit-code
    multiprocessing-nprocesses processing-scheme processing-device-id cpu-affinity cpu-affinity-from-env
    fft-backends fftw-measure-level fftw-threads-backend fftw-import-system-wisdom fftw-input-float-wisdom-file
    fftw-input-double-wisdom-file fftw-output-float-wisdom-file fftw-output-double-wisdom-file
    taper-template waveform-decompression-method chisq-delta upsample-threshold upsample-method
    autochi-two-phase autochi-onesided autochi-reverse-template autochi-max-valued sgchisq-locations
    keep-loudest-log-chirp-window keep-loudest-num keep-loudest-stat
    psdvar-short-segment psdvar-long-segment psdvar-psd-duration psdvar-psd-stride psdvar-low-freq psdvar-high-freq
    fake-strain-extra-args fake-strain-seed fake-strain-flow fake-strain-filter-duration fake-strain-sample-rate
    do-not-inject-from-file injection-scale-factor injection-sample-rate injection-f-ref injection-f-final
    injection-channel-name filter-inj-only injection-window witness-tf-file witness-filter-length
    injection-filter-rejector-chirp-time-window injection-filter-rejector-match-threshold
    injection-filter-rejector-coarsematch-deltaf injection-filter-rejector-coarsematch-fmax
    injection-filter-rejector-seg-buffer injection-filter-rejector-f-lower injection-filter-rejector-trigger-window
"""
# Whether these change anything depends on other options, or on the bank. They are checked where those are.
_DEPENDENT = """
    chisq-snr-threshold psd-low-frequency-cutoff allow-zero-padding enable-bank-start-frequency use-compressed-waveforms
"""
# The numbers of values, where that is not one.
_FLAGS = """
    enable-q-transform require-valid-checkpoint fftw-import-system-wisdom autochi-two-phase autochi-reverse-template
    autochi-max-valued do-not-inject-from-file filter-inj-only allow-zero-padding enable-bank-start-frequency
    use-compressed-waveforms
"""
_LISTS = "injection-frame-files psd-extra-args zpk-z zpk-p fft-backends sgchisq-locations fake-strain-extra-args"


def add_to(parser: argparse.ArgumentParser) -> None:
    for name in [*_REFUSED, *_WITHOUT_EFFECT.split(), *_DEPENDENT.split()]:
        form: dict[str, Any] = {"nargs": "*"} if name in _LISTS.split() else {}
        form = {"action": "store_true", "default": None} if name in _FLAGS.split() else form
        parser.add_argument(f"--{name}", help=argparse.SUPPRESS, **form)


def check(options: argparse.Namespace) -> None:
    refusals = []
    for name, harmless in {**_REFUSED, "psd-low-frequency-cutoff": (options.low_frequency_cutoff,)}.items():
        given = getattr(options, name.replace("-", "_"))
        if given is not None and _value(given) not in harmless:
            refusals.append(f"--{name} (other than {' or '.join(map(str, harmless))})" if harmless else f"--{name}")
    least = _value(options.chisq_snr_threshold or 0)
    if not (isinstance(least, float) and least <= options.snr_threshold):
        refusals.append("--chisq-snr-threshold (above --snr-threshold)")
    if refusals:
        raise UsageError(f"these options would change the triggers, and are not supported: {', '.join(refusals)}")


def _value(given: Any) -> Any:
    try:
        return float(given)
    except (TypeError, ValueError):
        return given
