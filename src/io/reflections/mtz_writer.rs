//! Writes CCP4's MTZ format: a table of 32-bit numbers between a short prefix and a header of 80-character records.

use std::collections::HashMap;
use std::io::{self, Write};

use num_complex::{Complex, Complex64};

use crate::xray::{Crystal, SpaceGroup};
use crate::{Real, Result};

pub(super) const MAGIC: &[u8] = b"MTZ ";
pub(super) const RECORD: usize = 80;
/// Little-endian IEEE numbers and ASCII text.
const MACHINE_STAMP: [u8; 4] = [0x44, 0x41, 0, 0];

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
            "TITLE Structure factors by direct summation".into(),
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

/// The number of the last space group of each point group, and CCP4's name for that point group.
#[rustfmt::skip]
const POINT_GROUPS: [(u32, &str); 32] = [
    (1, "1"), (2, "1bar"), (5, "2"), (9, "m"), (15, "2/m"), (24, "222"), (46, "mm2"), (74, "mmm"), (80, "4"),
    (82, "4bar"), (88, "4/m"), (98, "422"), (110, "4mm"), (122, "4bar2m"), (142, "4/mmm"), (146, "3"), (148, "3bar"),
    (155, "32"), (161, "3m"), (167, "3barm"), (173, "6"), (174, "6bar"), (176, "6/m"), (182, "622"), (186, "6mm"),
    (190, "6bar2m"), (194, "6/mmm"), (199, "23"), (206, "m3bar"), (214, "432"), (220, "4bar3m"), (230, "m3barm"),
];

/// `SYMINF` and `SYMM`. Some readers take the group from its name, and others from the operations. The format wants one
/// operation of each rotation first, and those with centring after them.
fn symmetry_records(group: &SpaceGroup) -> Vec<String> {
    let mut seen = HashMap::new();
    let mut operations = group.operations().to_vec();
    operations
        .sort_by_cached_key(|operation| *seen.entry(operation.rotation()).and_modify(|count| *count += 1).or_insert(0));
    let name = match group.symbol().map(|symbol| (symbol, symbol.strip_suffix(":H"))) {
        Some((_, Some(hexagonal))) => hexagonal.replacen('R', "H", 1),
        Some((symbol, None)) => symbol.trim_end_matches(":R").to_owned(),
        None => "X".into(),
    };
    let point_group = POINT_GROUPS.iter().find(|(last, _)| group.number().is_some_and(|number| number <= *last));
    // CCP4 gives other settings numbers of its own; with 0, readers use the name or the operations.
    let is_standard = |number: &u32| SpaceGroup::from_symbol(&number.to_string()).is_ok_and(|usual| usual == *group);
    let number = group.number().filter(is_standard).filter(|_| !name.contains(':')).unwrap_or(0);
    let (lattice, quoted) = (&name[..1], format!("'{name}'"));
    let summary = format!(
        "SYMINF {:3} {:2} {lattice} {number:5} {quoted:>22} PG{}",
        operations.len(),
        seen.len(),
        point_group.map_or("1", |(_, name)| name)
    );
    [summary].into_iter().chain(operations.iter().map(|operation| format!("SYMM {operation}").to_uppercase())).collect()
}
