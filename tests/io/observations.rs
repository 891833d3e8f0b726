//! Measured data in MTZ and mmCIF.

mod cif;
mod columns;
mod damage;
mod flags;
mod mtz;

use clathra::io::{self, DataChoice, MeasuredData};
use clathra::xray::{Crystal, UnitCell};

use crate::read;

const ROWS: usize = 200;

fn crystal(lengths: [f64; 3], symbol: &str) -> Crystal {
    Crystal::from_symbol(UnitCell::new(lengths, [90.0; 3]).unwrap(), symbol).unwrap()
}

fn data_with(content: impl AsRef<[u8]>, choice: DataChoice) -> clathra::Result<MeasuredData> {
    read(content, |path| io::read_observations(path, &choice))
}

fn data(content: impl AsRef<[u8]>) -> clathra::Result<MeasuredData> {
    data_with(content, DataChoice::new())
}

/// Distinct acentric reflections, some outside the usual asymmetric unit.
fn indices(row: usize) -> [i32; 3] {
    let row = row as i32;
    [(1 + row / 25) * (1 - 2 * (row % 2)), 1 + row / 5 % 5, 1 + row % 5]
}

fn amplitude(row: usize) -> f32 {
    (100 + row * 37 % 101) as f32
}

/// The same reflection from another crystal.
fn other_amplitude(row: usize) -> f32 {
    amplitude(row) + (row * 7 % 31) as f32
}

struct Column {
    label: String,
    kind: char,
    set: usize,
    values: Vec<f32>,
}

/// An MTZ file in P 21 21 21, with two data sets beside the base.
struct MtzFile {
    columns: Vec<Column>,
    /// They come before the usual records, and so overrule them.
    records: Vec<String>,
    is_big_endian: bool,
}

impl MtzFile {
    fn new() -> Self {
        let empty = Self { columns: Vec::new(), records: Vec::new(), is_big_endian: false };
        (0..3).fold(empty, |file, i| file.with(["H", "K", "L"][i], 'H', |row| indices(row)[i] as f32))
    }

    /// Columns such as `F:F SIGF:Q`, of one measurement. `@2` puts a column in the second set, and `*` makes it
    /// another measurement.
    fn of(layout: &str) -> Self {
        layout.split_whitespace().fold(Self::new(), |file, word| {
            let (label, rest) = word.split_once(':').unwrap();
            let kind = rest.chars().next().unwrap();
            let amplitude = if rest.contains('*') { other_amplitude } else { amplitude };
            let mut file = file.with(label, kind, |row| match kind {
                'F' | 'G' => amplitude(row),
                'J' | 'K' => amplitude(row).powi(2),
                'I' => (row % 10) as f32,
                _ => 2.0,
            });
            file.columns.last_mut().unwrap().set += usize::from(rest.contains("@2"));
            file
        })
    }

    fn with(mut self, label: &str, kind: char, value: impl Fn(usize) -> f32) -> Self {
        self.columns.push(Column { label: label.into(), kind, set: 1, values: (0..ROWS).map(value).collect() });
        self
    }

    fn record(mut self, record: &str) -> Self {
        self.records.push(record.into());
        self
    }

    fn bytes(&self) -> Vec<u8> {
        let word = |word: u32| if self.is_big_endian { word.to_be_bytes() } else { word.to_le_bytes() };
        let stamp = if self.is_big_endian { [0x11, 0x11, 0, 0] } else { [0x44, 0x41, 0, 0] };
        let mut bytes = [*b"MTZ ", word((21 + ROWS * self.columns.len()) as u32), stamp].concat();
        bytes.resize(80, 0);
        for row in 0..ROWS {
            bytes.extend(self.columns.iter().flat_map(|column| word(column.values[row].to_bits())));
        }
        let mut records = self.records.clone();
        records.push(format!("NCOL {} {ROWS} 0", self.columns.len()));
        records.extend(self.columns.iter().map(|one| format!("COLUMN {} {} 0 0 {}", one.label, one.kind, one.set)));
        let rest = "CELL 30 40 50 90 90 90;SYMM X,Y,Z;SYMM -X+1/2,-Y,Z+1/2;SYMM X+1/2,-Y+1/2,-Z;SYMM -X,Y+1/2,-Z+1/2;\
                    VALM NAN;CRYSTAL 1 a;DATASET 1 native;CRYSTAL 2 b;DATASET 2 peak;END";
        records.extend(rest.split(';').map(String::from));
        bytes.extend(records.iter().flat_map(|record| format!("{record:80}").into_bytes()));
        bytes
    }
}
