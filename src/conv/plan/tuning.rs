//! The plans that `tune` chose, and their file.
//!
//! The file is text. Its first line is `clathra tuning 1` and its last `end`. Each line between has a device, its
//! driver, a layer and a plan, separated by tabs. `wrong ` before the layer marks a plan that gave wrong results.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::Path;

use super::tuning_file::LockedFile;
use crate::{Error, Properties, Result};

const FORMAT: &str = "clathra tuning ";
const HEADER: &str = "clathra tuning 1";
const FOOTER: &str = "end";
const WRONG: &str = "wrong ";

/// A device, a layer and a driver.
type Key = [String; 3];

/// The plans that `tune` chose, for any number of devices and layers.
#[derive(Clone, Debug, Default, Eq)]
pub struct Tuning {
    choices: BTreeMap<Key, String>,
    wrong_plans: BTreeSet<(Key, String)>,
    /// The choices that `tune` made here. The others were read from a file, which may have newer ones by now.
    tuned: BTreeSet<Key>,
}

impl PartialEq for Tuning {
    fn eq(&self, other: &Self) -> bool {
        (&self.choices, &self.wrong_plans) == (&other.choices, &other.wrong_plans)
    }
}

fn key(device: &Properties, layer: &str) -> Key {
    let driver = format!("{} {}", device.platform, device.driver_version);
    [&device.name, layer, &driver].map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "))
}

impl Tuning {
    /// A tuning without choices.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a file. A missing or empty one has no choices. A file that is damaged, of a later version or not a
    /// tuning file is an error.
    pub fn try_open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        match std::fs::read(path) {
            Ok(bytes) => Self::parse(path, &bytes),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(Self::new()),
            Err(cause) => Err(Error::Io { file: path.into(), cause }),
        }
    }

    /// Like [`try_open`](Self::try_open), for a program that would rather run the default plans than stop: an error
    /// gives no choices, and goes to the log.
    pub fn open(path: impl AsRef<Path>) -> Self {
        Self::try_open(path).unwrap_or_else(|error| {
            log::warn!("a tuning file is ignored: {error}");
            Self::new()
        })
    }

    /// Adds the choices to a file, which is created if it is missing. The file keeps its own choices, also those that
    /// another process saves at the same time, except for the layers that were tuned into `self`.
    ///
    /// A file that [`try_open`](Self::try_open) refuses is an error here too. After any error the file is as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let failed = |cause| Error::Io { file: path.into(), cause };
        let mut file = LockedFile::open(path).map_err(failed)?;
        let mut merged = Self::parse(path, &file.read().map_err(failed)?)?;
        merged.wrong_plans.extend(self.wrong_plans.iter().cloned());
        for (key, plan) in &self.choices {
            if self.tuned.contains(key) || !merged.choices.contains_key(key) {
                merged.choices.insert(key.clone(), plan.clone());
            }
        }
        file.replace(&merged.text()).map_err(failed)
    }

    /// The number of choices.
    pub fn len(&self) -> usize {
        self.choices.len()
    }

    /// Whether there are no choices.
    pub fn is_empty(&self) -> bool {
        self.choices.is_empty()
    }

    pub(crate) fn insert(&mut self, device: &Properties, layer: &str, plan: String) {
        self.tuned.insert(key(device, layer));
        self.choices.insert(key(device, layer), plan);
    }

    pub(super) fn get(&self, device: &Properties, layer: &str) -> Option<&str> {
        let wanted = key(device, layer);
        let found = self.choices.get(&wanted);
        if let Some([name, _, driver]) = self.choices.keys().find(|other| found.is_none() && other[..2] == wanted[..2])
        {
            log::warn!(
                "the tuning for {name} is ignored: it was made with {driver}, but this is {}; tune again",
                wanted[2]
            );
        }
        found.map(String::as_str)
    }

    pub(super) fn insert_wrong(&mut self, device: &Properties, layer: &str, plan: String) {
        self.wrong_plans.insert((key(device, layer), plan));
    }

    pub(crate) fn wrong_plans(&self, device: &Properties, layer: &str) -> impl Iterator<Item = &str> {
        let wanted = key(device, layer);
        self.wrong_plans.iter().filter(move |(key, _)| *key == wanted).map(|(_, plan)| plan.as_str())
    }

    fn text(&self) -> String {
        let line = |mark: &str, [device, layer, driver]: &Key, plan: &str| {
            format!("{device}\t{driver}\t{mark}{layer}\t{plan}\n")
        };
        let choices = self.choices.iter().map(|(key, plan)| line("", key, plan));
        let lines: String = choices.chain(self.wrong_plans.iter().map(|(key, plan)| line(WRONG, key, plan))).collect();
        format!("{HEADER}\n{lines}{FOOTER}\n")
    }

    fn parse(path: &Path, bytes: &[u8]) -> Result<Self> {
        let error = |line, cause: &str| Error::Parse {
            file: path.into(),
            line,
            message: format!("{cause}; move the file away, or use another path"),
        };
        let text = str::from_utf8(bytes).map_err(|_| error(None, "a tuning file is UTF-8 text, but this is not"))?;
        let numbered = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim_end));
        let lines: Vec<(usize, &str)> = numbered.filter(|(_, line)| !line.is_empty()).collect();
        let lines = match &lines[..] {
            [] => &[],
            [(_, HEADER), lines @ .., (_, FOOTER)] => lines,
            [(_, HEADER), ..] => {
                return Err(error(None, &format!("the file is truncated: `{FOOTER}` is not its last line")));
            }
            [(number, first), ..]
                if first.strip_prefix(FORMAT).is_some_and(|version| version.parse::<u32>().is_ok()) =>
            {
                return Err(error(Some(*number), &format!("this release reads `{HEADER}`, but the file is `{first}`")));
            }
            [(number, _), ..] => {
                return Err(error(Some(*number), &format!("a tuning file begins with `{HEADER}`, but this does not")));
            }
        };
        let mut tuning = Self::new();
        for &(number, line) in lines {
            let [device, driver, layer, plan] = line.split('\t').collect::<Vec<_>>()[..] else {
                return Err(error(Some(number), "a device, a driver, a layer and a plan were expected, between tabs"));
            };
            let key = |layer| [device, layer, driver].map(String::from);
            if let Some(layer) = layer.strip_prefix(WRONG) {
                tuning.wrong_plans.insert((key(layer), plan.into()));
            } else {
                tuning.choices.insert(key(layer), plan.into());
            }
        }
        Ok(tuning)
    }
}
