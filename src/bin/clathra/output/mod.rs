//! Delivers a subcommand's result and its summary.

mod destination;
pub mod format;
mod interrupt;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use clathra::Value;
use clathra::ndarray::{Array, ArrayView2, Axis, Dimension};
use serde_json::Map;

pub use self::destination::Destination;
use self::destination::{ignore_closed_pipe, write_buffered};
use self::format::Format;

type Writer = Box<dyn FnOnce(&mut dyn Write, Format) -> io::Result<()>>;

enum Product {
    /// Goes to standard output unless `-o` names a file.
    Table(Writer),
    /// Is written only with `-o`.
    File(Writer),
    Nothing,
}

/// What a subcommand made.
pub struct Outcome {
    product: Product,
    /// The files that other flags than `-o` name.
    others: Vec<(Destination, Writer)>,
    facts: Map<String, serde_json::Value>,
    /// The end of the readable summary.
    postscript: Option<String>,
    /// An error to report after the product and the summary are written.
    failure: Option<anyhow::Error>,
}

impl Outcome {
    pub fn new(device: impl Display, plan: impl Display, time: Duration) -> Self {
        let empty =
            Self { product: Product::Nothing, others: Vec::new(), facts: Map::new(), postscript: None, failure: None };
        empty.fact("device", device.to_string()).fact("plan", plan.to_string()).fact("seconds", time.as_secs_f64())
    }

    pub fn fact(mut self, name: &str, value: impl Into<serde_json::Value>) -> Self {
        self.facts.insert(name.into(), value.into());
        self
    }

    /// The header and each row have their columns joined by tabs.
    pub fn table(self, header: &str, rows: impl IntoIterator<Item = String>) -> Self {
        self.long_table(header, Vec::from_iter(rows).into_iter())
    }

    /// Like [`table`](Self::table), but each row is made only when it is written.
    pub fn long_table(self, header: &str, rows: impl Iterator<Item = String> + 'static) -> Self {
        let mut lines = std::iter::once(header.to_owned()).chain(rows);
        let write = move |writer: &mut dyn Write, format| lines.try_for_each(|line| write_row(writer, &line, format));
        Self { product: Product::Table(Box::new(write)), ..self }
    }

    /// An array with one or two axes, in any of [`format::MATRIX`]. A vector is a column.
    pub fn matrix<T: Value, D: Dimension + 'static>(self, array: Array<T, D>) -> Self {
        self.file(move |writer, format| {
            let view = array.view().into_dyn();
            let view = if view.ndim() == 1 { view.insert_axis(Axis(1)) } else { view };
            let matrix = view.into_dimensionality().map_err(io::Error::other)?;
            match format {
                Format::MatrixMarket => write_matrix_market_array(writer, matrix),
                Format::Tsv | Format::Csv => write_text_array(writer, matrix, format),
                _ => clathra::io::write_npy(writer, array.view()),
            }
        })
    }

    pub fn file(self, write: impl FnOnce(&mut dyn Write, Format) -> io::Result<()> + 'static) -> Self {
        Self { product: Product::File(Box::new(write)), ..self }
    }

    pub fn other_file(
        mut self,
        destination: Destination,
        write: impl FnOnce(&mut dyn Write, Format) -> io::Result<()> + 'static,
    ) -> Self {
        self.others.push((destination, Box::new(write)));
        self
    }

    /// A fact that the readable summary shows last, as `text`.
    pub fn long_fact(self, name: &str, value: impl Into<serde_json::Value>, text: String, wants_json: bool) -> Self {
        if wants_json { self.fact(name, value) } else { Self { postscript: Some(text), ..self } }
    }

    pub fn failure(self, failure: Option<anyhow::Error>) -> Self {
        Self { failure, ..self }
    }

    pub fn deliver(mut self, destination: Option<&Destination>, wants_json: bool) -> Result<()> {
        let mut has_printed = false;
        for (destination, write) in self.others {
            destination.write(|writer| write(writer, destination.format))?;
            has_printed |= destination.is_standard_output();
        }
        match (self.product, destination) {
            (Product::Table(write) | Product::File(write), Some(destination)) => {
                destination.write(|writer| write(writer, destination.format))?;
                has_printed |= destination.is_standard_output();
            }
            // Standard output must stay one object, so a table that has no file goes inside it.
            (Product::Table(write), None) if wants_json => {
                let mut table = Vec::new();
                write(&mut table, Format::Tsv)?;
                self.facts.insert("table".into(), String::from_utf8(table)?.into());
            }
            (Product::Table(write), None) => {
                print(|writer| write(writer, Format::Tsv))?;
                has_printed = true;
            }
            (Product::File(_), None) | (Product::Nothing, _) => {}
        }
        let readable = |(name, value): (&String, &serde_json::Value)| match (value.as_str(), value.as_f64()) {
            (Some(text), _) => format!("{name}: {text}"),
            (_, Some(number)) if name.starts_with("r_") => format!("{name}: {number:.4}"),
            // A GPS time needs all its digits.
            (_, Some(number)) if value.is_f64() && !name.ends_with("_time") => format!("{name}: {number:.3e}"),
            _ => format!("{name}: {value}"),
        };
        let summary = match wants_json {
            true => serde_json::Value::Object(self.facts).to_string(),
            false => self.facts.iter().map(readable).chain(self.postscript).collect::<Vec<_>>().join("\n"),
        };
        match has_printed {
            true => remark(summary),
            false => print(|writer| writeln!(writer, "{summary}"))?,
        }
        self.failure.map_or(Ok(()), Err)
    }
}

/// `line` has its columns joined by tabs.
fn write_row(writer: &mut dyn Write, line: &str, format: Format) -> io::Result<()> {
    if format != Format::Csv {
        return writeln!(writer, "{line}");
    }
    let quoted = |cell: &str| match cell.contains([',', '"']) {
        true => format!("\"{}\"", cell.replace('"', "\"\"")),
        false => cell.into(),
    };
    writeln!(writer, "{}", line.split('\t').map(quoted).collect::<Vec<_>>().join(","))
}

/// Without a header, and with complex numbers as `1.0+2.0j`, for `numpy.loadtxt`.
fn write_text_array<T: Value>(writer: &mut dyn Write, matrix: ArrayView2<'_, T>, format: Format) -> io::Result<()> {
    let cell = |value: &T| match value.to_complex() {
        value if T::IS_COMPLEX => format!("{:?}{:+?}j", value.re, value.im),
        value => format!("{:?}", value.re),
    };
    matrix.outer_iter().try_for_each(|row| write_row(writer, &Vec::from_iter(row.iter().map(cell)).join("\t"), format))
}

fn write_matrix_market_array<T: Value>(writer: &mut dyn Write, matrix: ArrayView2<'_, T>) -> io::Result<()> {
    let field = if T::IS_COMPLEX { "complex" } else { "real" };
    writeln!(writer, "%%MatrixMarket matrix array {field} general\n{} {}", matrix.nrows(), matrix.ncols())?;
    // The format goes down the columns.
    matrix.t().iter().try_for_each(|value| match value.to_complex() {
        value if T::IS_COMPLEX => writeln!(writer, "{:?} {:?}", value.re, value.im),
        value => writeln!(writer, "{:?}", value.re),
    })
}

/// A line on standard error. If that fails, there is nowhere left to say so.
pub fn remark(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

fn print(content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    ignore_closed_pipe(write_buffered(io::stdout().lock(), content)).context("cannot write to standard output")
}

/// Puts a file's name before a library error that is about the file's content.
pub fn about(path: &Path) -> impl Fn(clathra::Error) -> anyhow::Error {
    move |error| anyhow::Error::new(error).context(path.display().to_string())
}
