//! The search in each state of [`Base`].

use std::ops::ControlFlow;

use super::launch::{Workspace, check};
use super::loaded::Loaded;
use super::plan::{Problem, candidates};
use super::settings::{BankSize, Search};
use super::trigger::Trigger;
use crate::base::Permit;
use crate::driver::{Sealed, Source};
use crate::gw::data::segments::Segments;
use crate::gw::waveform::generator::general_source;
use crate::gw::waveform::template::Template;
use crate::matched_filter::{Callback, Plan, Progress};
use crate::{Algorithm, Base, Device, Pinned, Properties, Resident, Result};

/// Searches segments with a bank, in one call.
pub fn search(device: &Device, settings: Search, segments: &Segments, templates: &[Template]) -> Result<Vec<Trigger>> {
    Base::new(device, settings)?.load(segments)?.run(templates)
}

impl Base<Resident<Search>> {
    /// Searches with a bank of any size.
    pub fn run(&self, templates: &[Template]) -> Result<Vec<Trigger>> {
        self.pin(templates.len())?.run(templates)
    }

    /// Makes the checks with which a run begins: each template must be physical, reach above the cutoff, and be no
    /// longer than the segments' start pad.
    pub fn check(&self, templates: &[Template]) -> Result<()> {
        check(&self.state.loaded.layout, templates)
    }
}

impl Base<Pinned<Search>> {
    /// Filters every segment with every template. The triggers are ordered by template and then by time.
    ///
    /// A template's triggers do not depend on the other templates, so a bank may be searched in parts.
    pub fn run(&mut self, templates: &[Template]) -> Result<Vec<Trigger>> {
        self.run_with_progress(templates, |_| Ok(ControlFlow::Continue(())))
    }

    /// Like [`run`](Self::run). `progress` is called after each batch; `Break` ends the run with the triggers so far.
    pub fn run_with_progress(
        &mut self,
        templates: &[Template],
        mut progress: impl FnMut(Progress) -> anyhow::Result<ControlFlow<()>>,
    ) -> Result<Vec<Trigger>> {
        self.launch((templates, &mut |templates| progress(Progress { templates })))
    }

    /// Makes the checks with which a run begins, so that a bank in parts can be checked before any part is searched.
    pub fn check(&self, templates: &[Template]) -> Result<()> {
        self.resident().check(templates)
    }
}

impl Sealed for Search {}

impl Algorithm for Search {
    type Operand<'a> = &'a Segments;
    type Shape<'a> = BankSize;
    type Plan = Plan;
    type Loaded = Loaded;
    type Problem = Problem;
    type Workspace = Workspace;
    type Input<'a> = (&'a [Template], &'a mut Callback<'a>);
    type Output<'w> = Vec<Trigger>;

    fn source(&self, device: &Properties) -> Result<Source> {
        self.check().map(|()| general_source(device))
    }

    fn upload(&self, device: &Device, segments: &Segments) -> Result<Loaded> {
        Loaded::new(device, segments)
    }

    fn overwrite(&self, loaded: &mut Loaded, segments: &Segments) -> Result<()> {
        loaded.overwrite(segments)
    }

    fn duplicate(&self, loaded: &Loaded) -> Result<Loaded> {
        // An update overwrites every value, so none is copied.
        Loaded::allocate(loaded.spectra[0].device(), loaded.layout.clone())
    }

    fn problem(&self, loaded: &Loaded, BankSize(templates): BankSize) -> Result<Problem> {
        Problem::new(self, loaded, templates)
    }

    fn plans(&self, device: &Properties, problem: &Problem) -> Vec<Plan> {
        candidates(device, problem)
    }

    fn workspace(
        &self,
        _: Permit,
        device: &Device,
        loaded: &Loaded,
        problem: &Problem,
        plan: &Plan,
    ) -> Result<Workspace> {
        Workspace::new(device, self, &loaded.layout, problem, plan)
    }

    fn launch(
        &self,
        loaded: &Loaded,
        problem: &Problem,
        workspace: &mut Workspace,
        (templates, progress): Self::Input<'_>,
    ) -> Result<Vec<Trigger>> {
        workspace.run((self, loaded, problem), templates, progress)
    }
}
