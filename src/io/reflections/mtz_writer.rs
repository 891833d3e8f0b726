//! Writes CCP4's MTZ format: a table of 32-bit numbers between a short prefix and a header of 80-character records.

use std::collections::HashMap;
use std::io::{self, Write};

use num_complex::{Complex, Complex64};

use super::ccp4_symmetry::symmetry_records;
use crate::xray::{Crystal, Observations};
use crate::{Real, Result};

pub(super) const MAGIC: &[u8] = b"MTZ ";
pub(super) const RECORD: usize = 80;
/// Little-endian IEEE numbers and ASCII text.
pub(crate) const MACHINE_STAMP: [u8; 4] = [0x44, 0x41, 0, 0];

/// Structure factors laid out as an MTZ file, with the cell and the symmetry. Amplitudes and phases, in degrees, are
/// rounded to single precision.
#[derive(Clone, Debug)]
pub struct Mtz {
    crystal: Crystal,
    /// Each column's label and MTZ type.
    columns: Vec<(&'static str, char)>,
    /// The table, row by row.
    values: Vec<f32>,
}

fn polar<T: Real>(factor: &Complex<T>) -> [f32; 2] {
    let (amplitude, phase) = Complex64::new(factor.re.into(), factor.im.into()).to_polar();
    [amplitude as f32, phase.to_degrees() as f32]
}

impl Mtz {
    /// The columns `H K L FC PHIC`, with a row for each reflection as given.
    pub fn new<T: Real>(crystal: &Crystal, reflections: &[[i32; 3]], factors: &[Complex<T>]) -> Result<Self> {
        check_lengths(reflections, factors)?;
        let row = |(hkl, factor): (&[i32; 3], _)| hkl.map(|index| index as f32).into_iter().chain(polar(factor));
        let values = reflections.iter().zip(factors).flat_map(row).collect();
        Ok(Self::with_columns(crystal, &[("FC", 'F'), ("PHIC", 'P')], values))
    }

    /// The columns `H K L FC(+) PHIC(+) FC(-) PHIC(-)`, with a row for each Friedel pair, at the mate that comes first.
    ///
    /// Each acentric reflection h needs -h in the list: see [`SpaceGroup::add_friedel_mates`]. The mate of a centric
    /// one follows from symmetry.
    ///
    /// [`SpaceGroup::add_friedel_mates`]: crate::xray::SpaceGroup::add_friedel_mates
    pub fn with_friedel_mates<T: Real>(
        crystal: &Crystal,
        reflections: &[[i32; 3]],
        factors: &[Complex<T>],
    ) -> Result<Self> {
        check_lengths(reflections, factors)?;
        let places: HashMap<_, _> = reflections.iter().enumerate().map(|(place, hkl)| (*hkl, place)).rev().collect();
        let mut values = Vec::new();
        for (place, (&hkl, factor)) in reflections.iter().zip(factors).enumerate() {
            let mate = match places.get(&hkl.map(i32::wrapping_neg)) {
                _ if places[&hkl] < place => continue,
                Some(&mate) if mate < place => continue,
                Some(&mate) => polar(&factors[mate]),
                None => {
                    let shift = crystal.space_group().centric_phase_shift(hkl).ok_or_else(|| {
                        invalid!(
                            "reflection {hkl:?} lacks its Friedel mate; add it with `SpaceGroup::add_friedel_mates`"
                        )
                    })?;
                    polar(&(Complex64::new(factor.re.into(), factor.im.into()) * shift))
                }
            };
            values.extend(hkl.map(|index| index as f32).into_iter().chain(polar(factor)).chain(mate));
        }
        Ok(Self::with_columns(crystal, &[("FC(+)", 'G'), ("PHIC(+)", 'P'), ("FC(-)", 'G'), ("PHIC(-)", 'P')], values))
    }

    /// A model against its data, under the labels that Coot opens by itself: `FP`, `SIGFP` if there are sigmas,
    /// `FreeR_flag` with 0 for free, `FC_ALL PHIC_ALL` from `f_model`, `FWT PHWT` and `DELFWT PHDELWT`.
    pub fn with_map_coefficients(
        crystal: &Crystal,
        observations: &Observations,
        f_model: &[Complex64],
        fwt: &[Complex64],
        delfwt: &[Complex64],
    ) -> Result<Self> {
        let mut columns = vec![("FP", 'F')];
        columns.extend(observations.sigmas().map(|_| ("SIGFP", 'Q')));
        columns.push(("FreeR_flag", 'I'));
        let coefficients = [(f_model, "FC_ALL", "PHIC_ALL"), (fwt, "FWT", "PHWT"), (delfwt, "DELFWT", "PHDELWT")];
        for (factors, amplitude, phase) in coefficients {
            check_lengths(observations.indices(), factors)?;
            columns.extend([(amplitude, 'F'), (phase, 'P')]);
        }
        let mut values = Vec::new();
        for (row, hkl) in observations.indices().iter().enumerate() {
            values.extend(hkl.map(|index| index as f32));
            values.push(observations.amplitudes()[row] as f32);
            values.extend(observations.sigmas().map(|sigmas| sigmas[row] as f32));
            values.push(f32::from(!observations.free()[row]));
            values.extend(coefficients.iter().flat_map(|(factors, ..)| polar(&factors[row])));
        }
        Ok(Self::with_columns(crystal, &columns, values))
    }

    fn with_columns(crystal: &Crystal, columns: &[(&'static str, char)], values: Vec<f32>) -> Self {
        Self { crystal: crystal.clone(), columns: [&[("H", 'H'), ("K", 'H'), ("L", 'H')], columns].concat(), values }
    }

    /// Writes the file.
    pub fn write(&self, mut writer: impl Write) -> io::Result<()> {
        // The header's position is given in words of four bytes, counted from 1.
        let header_word = i32::try_from(RECORD / 4 + self.values.len() + 1)
            .map_err(|_| io::Error::other("an MTZ file holds at most 2^31 numbers"))?;
        let mut bytes = [MAGIC, &header_word.to_le_bytes(), &MACHINE_STAMP].concat();
        bytes.resize(RECORD, 0);
        bytes.extend(self.values.iter().flat_map(|value| value.to_le_bytes()));
        bytes.extend(self.header().iter().flat_map(|record| format!("{record:RECORD$.RECORD$}").into_bytes()));
        writer.write_all(&bytes)
    }

    fn header(&self) -> Vec<String> {
        let (cell, rows) = (self.crystal.cell(), self.values.chunks(self.columns.len()));
        let parameters: String =
            cell.lengths().iter().chain(&cell.angles()).map(|value| format!(" {value:10.5}")).collect();
        let inverse_d_squared = |row: &[f32]| cell.d_spacing([0, 1, 2].map(|i| row[i] as i32)).powi(-2);
        let (low, high) = range(rows.clone().map(inverse_d_squared));
        let mut records = vec![
            "VERS MTZ:V1.1".into(),
            "TITLE Structure factors".into(),
            format!("NCOL {:8} {:12} {:8}", self.columns.len(), rows.len(), 0),
            format!("CELL {parameters}"),
            "SORT    0   0   0   0   0".into(),
        ];
        records.extend(symmetry_records(self.crystal.space_group()));
        records.extend([format!("RESO {low:<20.12} {high:<20.12}"), "VALM NAN".into()]);
        for (place, (label, kind)) in self.columns.iter().enumerate() {
            let (low, high) = range(rows.clone().map(|row| f64::from(row[place])));
            records.push(format!("COLUMN {label:30} {kind} {low:17.9e} {high:17.9e} {:4}", usize::from(place > 2)));
        }
        records.push(format!("NDIF {:8}", 2));
        for (number, name) in ["HKL_base", "clathra"].into_iter().enumerate() {
            records.extend(["PROJECT", "CRYSTAL", "DATASET"].map(|keyword| format!("{keyword} {number:7} {name}")));
            records.extend([format!("DCELL {number:7}{parameters}"), format!("DWAVEL {number:8} {:10.5}", 0.0)]);
        }
        records.extend(["END".into(), "MTZENDOFHEADERS".into()]);
        records
    }
}

fn check_lengths<T>(reflections: &[[i32; 3]], factors: &[T]) -> Result<()> {
    let (reflections, factors) = (reflections.len(), factors.len());
    ensure_input!(reflections == factors, "{reflections} reflections need as many factors, but have {factors}");
    Ok(())
}

/// The least and the greatest of the values that are numbers, or zeros.
fn range(values: impl Iterator<Item = f64>) -> (f64, f64) {
    let both = |(low, high): (f64, f64), (other, _): (f64, f64)| (low.min(other), high.max(other));
    values.filter(|value| value.is_finite()).map(|value| (value, value)).reduce(both).unwrap_or_default()
}
