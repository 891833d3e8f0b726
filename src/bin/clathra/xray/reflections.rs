//! The flags that say which reflections to compute.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clathra::io::{ReflectionChoice, ReflectionList};
use clathra::num_complex::Complex64;
use clathra::xray::{Crystal, UniqueSet};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("reflections").required(true))]
pub struct ReflectionArguments {
    /// Compute the unique reflections to this resolution, in Å
    #[arg(long, value_name = "D", group = "reflections", allow_negative_numbers = true)]
    d_min: Option<f64>,
    /// Leave out the reflections with a larger d than this, in Å
    #[arg(long, value_name = "D", conflicts_with_all = ["hkl", "gradients"], allow_negative_numbers = true)]
    d_max: Option<f64>,
    /// Compute both Friedel mates of each reflection, with (+) and (-) columns in MTZ [default: for --d-min, if an
    /// atom has f'']
    #[arg(long, conflicts_with = "gradients")]
    friedel_mates: bool,
    /// With --d-min, list one reflection of each Friedel pair even if an atom has f''
    #[arg(long, conflicts_with_all = ["hkl", "gradients", "friedel_mates"])]
    no_friedel_mates: bool,
    /// Compute the reflections of an MTZ, CIF, SHELX or XDS file, or of a table, whose indices need not be integers
    #[arg(long, value_name = "FILE", group = "reflections")]
    hkl: Option<PathBuf>,
    /// Compute each atom's gradient from this table of dT/dF, with the columns h k l re im
    #[arg(long, value_name = "FILE", group = "reflections")]
    gradients: Option<PathBuf>,
    /// The table's columns for h, k and l, counted from 1; for --gradients, then re and im [default: those that its
    /// header names, else the first]
    #[arg(long, value_name = "H,K,L", value_delimiter = ',', conflicts_with = "d_min")]
    hkl_columns: Option<Vec<usize>>,
    /// The CIF data block of --hkl, by name or counted from 1
    #[arg(long, value_name = "NAME", conflicts_with_all = ["d_min", "gradients"])]
    hkl_block: Option<String>,
    /// Take the indices of --hkl even if that file's cell is not the model's
    #[arg(long, conflicts_with_all = ["d_min", "gradients"])]
    any_cell: bool,
}

/// What the flags ask for.
pub enum Request {
    Unique(UniqueSet),
    Listed(ReflectionList),
    /// With dT/dF at each reflection.
    Gradients(ReflectionList, Vec<Complex64>),
}

impl ReflectionArguments {
    pub fn file(&self) -> Option<&Path> {
        self.hkl.as_deref().or(self.gradients.as_deref())
    }

    pub fn wants_gradients(&self) -> bool {
        self.gradients.is_some()
    }

    /// Whether the result lists both Friedel mates. `mates_differ` tells that an atom has f''.
    pub fn has_friedel_mates(&self, mates_differ: bool) -> bool {
        self.friedel_mates || self.d_min.is_some() && mates_differ && !self.no_friedel_mates
    }

    pub fn read(&self, crystal: &Crystal, mates_differ: bool) -> Result<Request> {
        let Some(path) = self.file() else {
            let set =
                UniqueSet::new(self.d_min.unwrap_or(f64::NAN)).friedel_mates(self.has_friedel_mates(mates_differ));
            return Ok(Request::Unique(self.d_max.into_iter().fold(set, UniqueSet::d_max)));
        };
        let choice = if self.any_cell { ReflectionChoice::default() } else { ReflectionChoice::for_crystal(crystal) };
        let choice = self.hkl_block.iter().fold(choice, ReflectionChoice::block);
        let choice = self.hkl_columns.clone().into_iter().fold(choice, ReflectionChoice::columns);
        if self.wants_gradients() {
            let (list, by_factor) = choice.read_values(path)?;
            return Ok(Request::Gradients(list, by_factor));
        }
        Ok(Request::Listed(match choice.read(path)? {
            list if !self.friedel_mates => list,
            ReflectionList::Indices(indices) => {
                ReflectionList::Indices(crystal.space_group().add_friedel_mates(&indices))
            }
            _ => bail!("--friedel-mates needs whole indices, but {} has others", path.display()),
        }))
    }
}
