//! The plans that `tune` chose, and their file.
//!
//! The file is text. Its first line is `clathra tuning 1` and its last `end`. Each line between has a device, its
//! driver, a layer and a plan, separated by tabs.

use std::collections::BTreeMap;
use std::path::Path;

use crate::{Error, Properties, Result};

const HEADER: &str = "clathra tuning 1";
const FOOTER: &str = "end";

/// Choices of plans, for any number of devices and layers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tuning {
    /// From device, layer and driver.
    choices: BTreeMap<[String; 3], String>,
}

fn key(device: &Properties, layer: &str) -> [String; 3] {
    let driver = format!("{} {}", device.platform, device.driver_version);
    [&device.name, layer, &driver].map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "))
}

impl Tuning {
    /// No choices.
    pub fn new() -> Self {
        Self::default()
    }

    /// The choices in a file. One that is missing, damaged or of an unknown version gives none, and a warning in the
    /// log.
    pub fn open(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        let tuning =
            std::fs::read_to_string(path).map_err(|error| error.to_string()).and_then(|text| Self::parse(&text));
        tuning.unwrap_or_else(|cause| {
            log::warn!("{}: this tuning file is ignored: {cause}", path.display());
            Self::new()
        })
    }

    /// Writes all choices.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let line =
            |([device, layer, driver], plan): (&[String; 3], _)| format!("{device}\t{driver}\t{layer}\t{plan}\n");
        let text = format!("{HEADER}\n{}{FOOTER}\n", self.choices.iter().map(line).collect::<String>());
        std::fs::write(&path, text).map_err(|cause| Error::Io { file: path.as_ref().into(), cause })
    }

    /// The number of choices.
    pub fn len(&self) -> usize {
        self.choices.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.choices.is_empty()
    }

    pub(super) fn insert(&mut self, device: &Properties, layer: &str, plan: String) {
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

    fn parse(text: &str) -> Result<Self, String> {
        let lines: Vec<&str> =
            text.trim_start_matches('\u{feff}').lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
        let [HEADER, lines @ ..] = &lines[..] else { return Err(format!("it does not begin with `{HEADER}`")) };
        let [lines @ .., FOOTER] = lines else { return Err("it is truncated".into()) };
        let choice = |line: &&str| match line.split('\t').collect::<Vec<_>>()[..] {
            [device, driver, layer, plan] => Ok(([device, layer, driver].map(String::from), plan.into())),
            _ => Err("a line does not have four fields".to_string()),
        };
        Ok(Self { choices: lines.iter().map(choice).collect::<Result<_, _>>()? })
    }
}
