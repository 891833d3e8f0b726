//! Runs checks, and keeps a row for each.

use std::fmt::Display;

use clathra::{Algorithm, Base, Device, Error, Pinned, Resident, Result};

use super::super::Progress;

pub struct Report<'a> {
    pub device: &'a Device,
    progress: &'a Progress,
    pub rows: Vec<String>,
    pub passed: usize,
    pub failed: usize,
}

impl<'a> Report<'a> {
    pub fn new(device: &'a Device, progress: &'a Progress) -> Self {
        Self { device, progress, rows: Vec::new(), passed: 0, failed: 0 }
    }

    /// A check without a choice of plans. `error` compares its result with the reference.
    pub fn one(&mut self, problem: &str, tolerance: f64, error: impl FnOnce() -> Result<f64>) {
        self.progress.stage(problem);
        self.judge(problem, "", tolerance, error());
    }

    /// A check of each plan for `shape`. Some may not suit the device, but one at least must.
    pub fn each_plan<'s, A: Algorithm>(
        &mut self,
        problem: &str,
        resident: Result<Base<Resident<A>>>,
        shape: impl Into<A::Shape<'s>> + Clone,
        tolerance: f64,
        mut error: impl FnMut(&mut Base<Pinned<A>>) -> Result<f64>,
    ) {
        let (plans, resident) = match resident.and_then(|resident| Ok((resident.plans(shape.clone())?, resident))) {
            Ok(both) => both,
            Err(cause) => return self.judge(problem, "", tolerance, Err(cause)),
        };
        let judged = self.passed + self.failed;
        for plan in plans {
            self.progress.stage(format!("{problem}: {plan}"));
            match resident.pin_with(shape.clone(), plan.clone()) {
                Err(cause @ Error::Unsupported(_)) => self.add("unsuited", "", problem, plan, cause),
                pinned => self.judge(problem, plan, tolerance, pinned.and_then(|mut pinned| error(&mut pinned))),
            }
        }
        if self.passed + self.failed == judged {
            self.judge(problem, "", tolerance, Err(Error::Unsupported("no plan suits the device".into())));
        }
    }

    fn judge(&mut self, problem: &str, plan: impl Display, tolerance: f64, error: Result<f64>) {
        let is_right = error.as_ref().is_ok_and(|&error| error <= tolerance);
        *(if is_right { &mut self.passed } else { &mut self.failed }) += 1;
        match error {
            Ok(error) => self.add(if is_right { "ok" } else { "WRONG" }, &format!("{error:.1e}"), problem, plan, ""),
            Err(cause) => self.add("FAILED", "", problem, plan, cause),
        }
    }

    fn add(&mut self, verdict: &str, error: &str, problem: &str, plan: impl Display, message: impl Display) {
        let message = message.to_string().replace(['\t', '\n', '\r'], " ");
        self.rows.push(format!("{verdict}\t{error}\t{problem}\t{plan}\t{message}"));
    }
}
