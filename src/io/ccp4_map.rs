//! Writes CCP4's map format: a header of 256 words, the symmetry operations as text, and the grid.

use std::io::{self, Write};

use ndarray::{ArrayView3, Axis, Zip, aview_mut1};

use super::reflections::ccp4_symmetry::ccp4_number;
use super::reflections::mtz_writer::MACHINE_STAMP;
use crate::xray::{Crystal, Operation};

const RECORD: usize = 80;
const HEADER: usize = 1024;
/// The mode of 32-bit real numbers.
const MODE: i32 = 2;
/// The sections of constant c that are transposed together. They share the cache lines that are read.
const SECTIONS: usize = 16;

/// Writes a CCP4 map of the whole cell. `map[[i, j, k]]` is the value at the fractional position (i, j, k) / shape.
pub fn write_ccp4_map(mut writer: impl Write, crystal: &Crystal, map: ArrayView3<'_, f32>) -> io::Result<()> {
    writer.write_all(&header(crystal, map)?)?;
    let (a, b, _) = map.dim();
    let mut words = Vec::new();
    for slab in map.axis_chunks_iter(Axis(2), SECTIONS) {
        words.resize(slab.len(), [0; 4]);
        for (j, plane) in slab.axis_iter(Axis(1)).enumerate() {
            for (k, row) in plane.columns().into_iter().enumerate() {
                let out = aview_mut1(&mut words[(k * b + j) * a..][..a]);
                Zip::from(out).and(row).for_each(|word, value| *word = value.to_le_bytes());
            }
        }
        writer.write_all(words.as_flattened())?;
    }
    Ok(())
}

fn header(crystal: &Crystal, map: ArrayView3<'_, f32>) -> io::Result<Vec<u8>> {
    let refuse = |message: String| io::Error::new(io::ErrorKind::InvalidInput, message);
    let shape = <[usize; 3]>::from(map.dim()).map(|size| i32::try_from(size).unwrap_or(0));
    if shape.contains(&0) {
        return Err(refuse(format!("a map needs 1 to 2^31 points on each axis, but has the shape {:?}", map.shape())));
    }
    let (low, high, sum) = map.fold((f32::MAX, f32::MIN, 0.0), |(low, high, sum), &value| {
        (value.min(low), value.max(high), sum + f64::from(value))
    });
    if !sum.is_finite() {
        return Err(refuse("a map's values must be finite".into()));
    }
    let mean = sum / map.len() as f64;
    let deviation = (map.fold(0.0, |sum, &value| sum + (f64::from(value) - mean).powi(2)) / map.len() as f64).sqrt();

    let (cell, group) = (crystal.cell(), crystal.space_group());
    // The map fills the cell, so it is right in P 1 where no number tells the setting.
    let (number, operations) =
        ccp4_number(group).map_or((1, &[Operation::IDENTITY][..]), |number| (number, group.operations()));
    let integers = |values: &[i32]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
    let reals = |values: &[f64]| values.iter().flat_map(|&value| (value as f32).to_le_bytes()).collect::<Vec<_>>();
    let record = |text: &str| format!("{text:RECORD$.RECORD$}").into_bytes();
    // Each field, at its word as the format counts them, from 1.
    let fields = [
        (1, integers(&shape)),
        (4, integers(&[MODE])),
        (8, integers(&shape)),
        (11, reals(&cell.lengths())),
        (14, reals(&cell.angles())),
        (17, integers(&[1, 2, 3])),
        (20, reals(&[low.into(), high.into(), mean])),
        (23, integers(&[number as i32, (RECORD * operations.len()) as i32])),
        (27, b"CCP4".into()),
        (28, integers(&[20140])),
        (53, b"MAP ".into()),
        (54, MACHINE_STAMP.into()),
        (55, reals(&[deviation])),
        (56, integers(&[1])),
        (57, record("Written by clathra")),
    ];
    let mut bytes = Vec::new();
    for (word, field) in fields {
        bytes.resize(4 * (word - 1), 0);
        bytes.extend(field);
    }
    bytes.resize(HEADER, b' ');
    bytes.extend(operations.iter().flat_map(|operation| record(&operation.to_string().to_uppercase())));
    Ok(bytes)
}
