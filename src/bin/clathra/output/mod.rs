//! Delivers a subcommand's result and its summary.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use clathra::Element;
use clathra::ndarray::{Array, Dimension};
use serde_json::Map;

use crate::Common;

type Writer = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()>>;

enum Product {
    /// Tab-separated text with a header.
    Table(String),
    Binary(Writer),
    Nothing,
}

/// What a subcommand made.
pub struct Outcome {
    product: Product,
    facts: Map<String, serde_json::Value>,
    /// Reported once the product and the summary are out.
    failure: Option<anyhow::Error>,
}

impl Outcome {
    pub fn new(device: impl Display, plan: impl Display, time: Duration) -> Self {
        let empty = Self { product: Product::Nothing, facts: Map::new(), failure: None };
        empty.fact("device", device.to_string()).fact("plan", plan.to_string()).fact("seconds", time.as_secs_f64())
    }

    pub fn fact(mut self, name: &str, value: impl Into<serde_json::Value>) -> Self {
        self.facts.insert(name.into(), value.into());
        self
    }

    /// The header and each row have their columns joined by tabs.
    pub fn table(self, header: &str, rows: impl IntoIterator<Item = String>) -> Self {
        let text = rows.into_iter().fold(format!("{header}\n"), |text, row| text + &row + "\n");
        Self { product: Product::Table(text), ..self }
    }

    pub fn array<T: Element, D: Dimension + 'static>(self, array: Array<T, D>) -> Self {
        self.binary(move |writer| clathra::io::write_npy(writer, array.view()))
    }

    pub fn binary(self, write: impl FnOnce(&mut dyn Write) -> io::Result<()> + 'static) -> Self {
        Self { product: Product::Binary(Box::new(write)), ..self }
    }

    pub fn failure(self, failure: Option<anyhow::Error>) -> Self {
        Self { failure, ..self }
    }

    pub fn deliver(mut self, common: &Common) -> Result<()> {
        let mut table = None;
        match (self.product, &common.output) {
            (Product::Table(text), Some(path)) => {
                write_whole(path, Box::new(move |writer| writer.write_all(text.as_bytes())))?
            }
            (Product::Binary(write), Some(path)) => write_whole(path, write)?,
            (Product::Table(text), None) => table = Some(text),
            (Product::Binary(_), None) | (Product::Nothing, _) => {}
        }
        let readable = |(name, value): (&String, &serde_json::Value)| match (value.as_str(), value.as_f64()) {
            (Some(text), _) => format!("{name}: {text}\n"),
            (_, Some(number)) if value.is_f64() => format!("{name}: {number:.3e}\n"),
            _ => format!("{name}: {value}\n"),
        };
        let summary: String = self.facts.iter().map(readable).collect();
        if common.json {
            // Standard output must stay one object, so a table that has no file goes inside it.
            self.facts.extend(table.map(|text| ("table".into(), text.into())));
            print(&format!("{}\n", serde_json::Value::Object(self.facts)))?;
        } else if let Some(text) = table {
            print(&text)?;
            remark(summary.trim_end());
        } else {
            print(&summary)?;
        }
        self.failure.map_or(Ok(()), Err)
    }
}

/// A line on standard error. If that fails, there is nowhere left to say so.
pub fn remark(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// A reader that has seen enough, such as `head`, is no error.
fn print(text: &str) -> Result<()> {
    match io::stdout().lock().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("cannot write to standard output"),
        _ => Ok(()),
    }
}

/// Writes beside the target and then renames, so that a failure leaves an existing file as it was.
fn write_whole(path: &Path, write: Writer) -> Result<()> {
    let attempt = || -> io::Result<()> {
        let existing = std::fs::metadata(path).ok();
        let fill = |file: &std::fs::File| {
            let mut writer = BufWriter::new(file);
            write(&mut writer).and_then(|()| writer.flush())
        };
        // A pipe or a device cannot be replaced.
        if existing.as_ref().is_some_and(|target| !target.is_file()) {
            return fill(&std::fs::File::create(path)?);
        }
        let target = std::fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().unwrap_or(&target);
        let temporary = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
        if let Some(existing) = existing {
            temporary.as_file().set_permissions(existing.permissions())?;
        }
        fill(temporary.as_file())?;
        temporary.persist(&target).map(drop).map_err(|failure| failure.error)
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

/// Puts a file's name before a library error that is about the file's content.
pub fn about(path: &Path) -> impl Fn(clathra::Error) -> anyhow::Error {
    move |error| anyhow::Error::new(error).context(path.display().to_string())
}
