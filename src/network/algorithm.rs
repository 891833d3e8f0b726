//! A network as an [`Algorithm`] of [`Base`], and the one-call function.

use strum::VariantArray;

use super::infer::pass::infer;
use super::launch::map::general_source;
use super::launch::plan::Plan;
use super::launch::weights::Weights;
use super::launch::workspace::{Timing, Workspace};
use super::model::definition::Model;
use super::passes::optimize;
use super::schedule::layout::lay_out;
use super::schedule::tasks::Schedule;
use super::shapes::{Shapes, ensure_count};
use crate::base::Permit;
use crate::driver::{Sealed, Source};
use crate::dynamic::AnyArray;
use crate::{Algorithm, Base, Device, Error, Pinned, Properties, Resident, Result, conv};

/// What a network of floats may trade for speed. Each level allows what those before it do. The first three are those
/// of [`conv::Math`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Math {
    /// Plain sums in `f32`.
    #[default]
    Exact,
    /// Allows Winograd's transform, and products of about 20 bits on matrix units.
    Fast,
    /// Also lets matrix units round `f32` to 11 bits.
    Tf32,
    /// Stores weights and activations in `f16`, and sums in `f32`. Inputs and outputs keep the model's types.
    F16,
}

from_str_by_name!(Math, "math");

/// A network's settings. Its operand is a [`Model`], and it is pinned to the [`Shapes`] of the inputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Network {
    math: Math,
}

impl Network {
    /// With [`Math::Exact`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets what floats may trade for speed.
    #[must_use]
    pub fn math(self, math: Math) -> Self {
        Self { math }
    }
}

/// Runs a model in one call, and gives its outputs on the host.
pub fn run(
    device: &Device,
    network: Network,
    model: &Model,
    inputs: &[AnyArray<'_>],
) -> Result<Vec<AnyArray<'static>>> {
    Base::new(device, network)?.load(model)?.run(inputs)
}

pub struct Loaded {
    model: Model,
    weights: Weights,
}

pub struct Problem(Schedule);

impl Base<Resident<Network>> {
    /// The model that was loaded.
    pub fn model(&self) -> &Model {
        &self.state.loaded.model
    }

    /// Runs on inputs of any shapes, in the model's order, and gives the outputs on the host.
    pub fn run(&self, inputs: &[AnyArray<'_>]) -> Result<Vec<AnyArray<'static>>> {
        AnyArray::all_to_host(&self.pin(inputs)?.run(inputs)?)
    }
}

impl Base<Pinned<Network>> {
    /// Runs on inputs of the pinned shapes, on the host or the device. Those of another type than the model's are
    /// converted on the host. The outputs are views of the network's own arrays, on the device unless the pin has fixed
    /// their values.
    pub fn run(&mut self, inputs: &[AnyArray<'_>]) -> Result<Vec<AnyArray<'_>>> {
        self.launch(inputs.iter().map(AnyArray::view).collect())
    }

    /// The outputs of the last run.
    pub fn outputs(&self) -> Vec<AnyArray<'_>> {
        self.state.workspace.outputs()
    }

    /// Runs once, and times each kernel by itself.
    pub fn profile(&mut self, inputs: &[AnyArray<'_>]) -> Result<Vec<Timing>> {
        let Pinned { resident, problem, workspace, .. } = &mut self.state;
        let loaded = &resident.loaded;
        loaded.with_inputs(workspace, inputs, |workspace| workspace.launch_timed(&loaded.model.0, &problem.0))
    }
}

impl Loaded {
    fn with_inputs<R>(
        &self,
        workspace: &mut Workspace,
        inputs: &[AnyArray<'_>],
        launch: impl FnOnce(&mut Workspace) -> Result<R>,
    ) -> Result<R> {
        ensure_count(self.model.inputs(), inputs.len())?;
        let result = workspace.write(self.model.inputs(), inputs).and_then(|()| launch(workspace));
        workspace.release_inputs().and(result)
    }
}

fn plans(device: &Properties) -> [Plan; 5] {
    use Plan::{Cpu, CpuSequences, Direct, Gpu, GpuSequences};
    match (device.is_cpu(), conv::sequence::most_layers(device)) {
        (true, _) => [CpuSequences, Cpu, GpuSequences, Gpu, Direct],
        (false, 1) => [Gpu, Cpu, CpuSequences, GpuSequences, Direct],
        (false, _) => [GpuSequences, Gpu, Cpu, CpuSequences, Direct],
    }
}

impl Sealed for Network {}

impl Algorithm for Network {
    type Operand<'a> = &'a Model;
    type Shape<'a> = Shapes<'a>;
    type Plan = Plan;
    type Loaded = Loaded;
    type Problem = Problem;
    type Workspace = Workspace;
    type Input<'a> = Vec<AnyArray<'a>>;
    type Output<'w> = Vec<AnyArray<'w>>;

    fn source(&self, device: &Properties) -> Result<Source> {
        Ok(general_source(device, plans(device)[0]))
    }

    /// How weights are packed depends on the shapes, so the first pin copies them.
    fn upload(&self, _: &Device, model: &Model) -> Result<Loaded> {
        Ok(Loaded { model: model.clone(), weights: Weights::default() })
    }

    fn overwrite(&self, _: &mut Loaded, _: &Model) -> Result<()> {
        Err(Error::Unsupported(
            "a network's weights are compiled into it, so it has no update; load the new model".into(),
        ))
    }

    fn duplicate(&self, loaded: &Loaded) -> Result<Loaded> {
        Ok(Loaded { model: loaded.model.clone(), weights: Weights::default() })
    }

    fn problem(&self, Loaded { model, .. }: &Loaded, shapes: Shapes<'_>) -> Result<Problem> {
        let mut graph = infer(&model.0, &shapes.check(model.inputs())?)?;
        let halves = self.math == Math::F16;
        optimize(&mut graph, halves);
        Ok(Problem(lay_out(&graph, halves)))
    }

    fn plans(&self, device: &Properties, _: &Problem) -> Vec<Plan> {
        plans(device).into()
    }

    fn workspace(
        &self,
        _: Permit,
        device: &Device,
        loaded: &Loaded,
        problem: &Problem,
        plan: &Plan,
    ) -> Result<Workspace> {
        let math = match self.math {
            Math::Exact => conv::Math::Exact,
            Math::Fast => conv::Math::Fast,
            Math::Tf32 | Math::F16 => conv::Math::Tf32,
        };
        Workspace::new(device, (&loaded.model.0, &loaded.weights), &problem.0, (*plan, math))
    }

    fn launch<'w>(
        &self,
        loaded: &Loaded,
        _: &Problem,
        workspace: &'w mut Workspace,
        inputs: Self::Input<'_>,
    ) -> Result<Vec<AnyArray<'w>>> {
        loaded.with_inputs(workspace, &inputs, Workspace::launch)?;
        Ok(workspace.outputs())
    }
}
