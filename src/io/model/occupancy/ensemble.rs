//! Files with several models: an ensemble that makes up one crystal, or structures that are independent.

use crate::Result;
use crate::io::file::{File, excerpt};
use crate::io::model::choice::{Ensemble, ModelChoice};

/// Which of a file's models to read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wanted {
    One(usize),
    All(Ensemble),
    /// Full models of a crystal structure. That is right only if the others are symmetry copies of the first, as in
    /// the file of a biological assembly.
    FirstAndCopies,
}

pub(crate) struct Models {
    pub(crate) names: Vec<String>,
    pub(crate) wanted: Wanted,
}

impl Models {
    /// `occupancies` gives those of one model's atoms, and `method` is the experiment as the file names it.
    pub(crate) fn select(
        file: File<'_>,
        names: Vec<String>,
        occupancies: impl FnOnce() -> Vec<Vec<f64>>,
        method: &str,
        choice: &ModelChoice,
    ) -> Result<Self> {
        let method = method.to_uppercase();
        let is_crystal =
            method.contains("DIFFRACTION") || method.contains("CRYSTALLOGRAPHY") || method.contains("X-RAY");
        let wanted = match (choice.model, choice.ensemble) {
            (Some(number), _) => Wanted::One(find(file, "model", &names, &number.to_string())?),
            _ if names.len() == 1 => Wanted::One(0),
            (_, Some(ensemble)) => Wanted::All(ensemble),
            _ if method.contains("NMR") && !is_crystal => Wanted::One(0),
            _ => {
                let typical: Vec<f64> = occupancies().into_iter().map(median).collect();
                let is_partial = |occupancy: &f64| *occupancy > 0.0 && *occupancy < 0.995;
                // Occupancies are written with two decimals.
                let has_room = typical.iter().sum::<f64>() <= 1.05 + 0.005 * typical.len() as f64;
                match typical.iter().all(is_partial) {
                    true if has_room => Wanted::All(Ensemble::Sum),
                    false if !is_crystal => Wanted::One(0),
                    _ => Wanted::FirstAndCopies,
                }
            }
        };
        Ok(Self { names, wanted })
    }

    pub(crate) fn includes(&self, place: usize) -> bool {
        !matches!(self.wanted, Wanted::One(one) if one != place)
    }

    pub(crate) fn ambiguity(&self, file: File<'_>) -> crate::Error {
        file.error(format!(
            "the crystal structure has {} models, whose occupancies do not add up to one ensemble; choose one (--model, \
             ModelChoice::model), or their average or sum (--ensemble, ModelChoice::ensemble)",
            self.names.len()
        ))
    }
}

pub(crate) fn median(mut values: Vec<f64>) -> f64 {
    let middle = values.len() / 2;
    if values.is_empty() { 0.0 } else { *values.select_nth_unstable_by(middle, f64::total_cmp).1 }
}

/// The place of the model or block with the wanted name.
pub(crate) fn find(file: File<'_>, what: &str, names: &[impl AsRef<str>], wanted: &str) -> Result<usize> {
    const LISTED: usize = 8;
    names.iter().position(|name| name.as_ref().eq_ignore_ascii_case(wanted)).ok_or_else(|| {
        let listed = names.iter().take(LISTED).map(|name| excerpt(name.as_ref()));
        let listed: Vec<_> = listed.chain((names.len() > LISTED).then(|| "...".into())).collect();
        file.error(format!("there is no {what} `{wanted}` with atoms; the file has {}", listed.join(", ")))
    })
}
