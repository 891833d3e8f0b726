"""Finds GW150914, the first gravitational wave to be detected, in a strain file from gwosc.org.

python examples/gw150914.py H-H1_LOSC_4_V2-1126259446-32.hdf5

The file may be of either detector, of 32 or 4096 s, and of 4 or 16 kHz. This searches 32 s of it, and exits with 1 if
the loudest trigger is not at the published time. It needs h5py.
"""

import argparse
import sys

import h5py
import numpy as np
from numpy.typing import NDArray

from clathra import gw

PUBLISHED_TIME = 1126259462.4


def read(path: str) -> tuple[NDArray[np.float64], float, float]:
    """The strain around the event, its spacing and its start."""
    with h5py.File(path) as file:
        strain = file["strain/Strain"]
        start, delta_t = float(strain.attrs["Xstart"]), float(strain.attrs["Xspacing"])
        end = start + len(strain) * delta_t
        first, last = max(start, int(PUBLISHED_TIME) - 16), min(end, int(PUBLISHED_TIME) + 16)
        if last - first < 28:
            raise ValueError(f"it covers GPS times {start:.0f} to {end:.0f}, but the event is at {PUBLISHED_TIME}")
        return strain[round((first - start) / delta_t) : round((last - start) / delta_t)], delta_t, first


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("strain", help="an HDF5 file of the Gravitational Wave Open Science Center")
    path = parser.parse_args().strain

    # Pairs of black holes of 10 to 80 solar masses, without spins.
    masses = np.geomspace(10, 80, 20)
    mass1, mass2 = (masses[index] for index in np.tril_indices(len(masses)))
    try:
        strain, delta_t, epoch = read(path)
        found = gw.search(
            strain,
            {"mass1": mass1, "mass2": mass2},
            "IMRPhenomD",
            delta_t=delta_t,
            epoch=epoch,
            pad_data=2,
            strain_high_pass=15,
            sample_rate=2048,
            segment_length=16,
            segment_start_pad=6,
            segment_end_pad=2,
            psd_segment_length=4,
            psd_inverse_length=2,
            invpsd_trunc_method="hann",
            low_frequency_cutoff=25,
            snr_threshold=4,
            cluster_window=1,
            chisq_bins=8,
        )
    except (OSError, KeyError, ValueError) as error:
        sys.exit(f"{path}: {error}")
    if len(found.template) == 0:
        sys.exit(f"{path}: there is no trigger")

    top = found.newsnr.argmax()
    time, template = found.end_time[top], found.template[top]
    print(f"{len(found.template)} triggers from {len(mass1)} templates. The loudest:")
    print(f"GPS time {time:.3f}, SNR {abs(found.snr[top]):.1f}, re-weighted {found.newsnr[top]:.1f}")
    m1, m2 = mass1[template], mass2[template]
    print(f"Its template has a chirp mass of {(m1 * m2) ** 0.6 / (m1 + m2) ** 0.2:.0f} solar masses")
    return int(abs(time - PUBLISHED_TIME) > 0.1)


if __name__ == "__main__":
    sys.exit(main())
