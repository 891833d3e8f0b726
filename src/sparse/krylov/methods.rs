//! The methods that a solver tries on a system, in their order, and the iterations that it has prepared for them.

use super::bicgstab::BiCgStab;
use super::cg::iteration::Cg;
use super::gmres::Gmres;
use super::iteration::Iteration;
use super::loaded::Loaded;
use super::minres::Minres;
use super::system::Needs;
use super::workspace::Workspace;
use crate::error::Method;
use crate::{Result, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Settings {
    pub(super) method: Method,
    pub(super) restart: usize,
}

impl Settings {
    pub(super) fn needs(self) -> Needs {
        let hermitian = matches!(self.method, Method::Cg | Method::Minres);
        Needs { hermitian, inverse_diagonal: !hermitian, definite: matches!(self.method, Method::Auto | Method::Cg) }
    }

    /// GMRES's steps in a cycle. A Krylov space has no more dimensions than the matrix has rows.
    fn steps_in_cycle<T: Value>(self, system: &Loaded<T>) -> usize {
        self.restart.min(whole_size(system)).max(1)
    }

    /// The most values that an all-reduce of a solve has for each right-hand side.
    #[cfg(feature = "mpi")]
    pub(super) fn sums_per_vector<T: Value>(self, system: &Loaded<T>) -> usize {
        let has_gmres = matches!(self.method, Method::Auto | Method::Gmres);
        let of_gmres = if has_gmres { super::gmres::sums_per_vector::<T>(self.steps_in_cycle(system)) } else { 0 };
        of_gmres.max(crate::sparse::partition::communicator::SUMS_PER_VECTOR)
    }
}

/// The rows of all ranks.
pub(super) fn whole_size<T: Value>(system: &Loaded<T>) -> usize {
    system.halo().map_or(system.size, |halo| halo.size)
}

pub(super) struct Methods<T: Value> {
    settings: Settings,
    prepared: Vec<(Method, Box<dyn Iteration<T>>)>,
    /// The index of the one in use.
    active: usize,
    /// Whether the caller's operators are Hermitian, once they have been tried.
    pub(super) operators_are_hermitian: Option<bool>,
}

impl<T: Value> Methods<T> {
    /// Prepares the method that a solve will probably begin with.
    pub(super) fn new(settings: Settings, work: &mut Workspace<T>, system: &Loaded<T>) -> Result<Self> {
        let mut methods = Self { settings, prepared: Vec::new(), active: 0, operators_are_hermitian: None };
        methods.select(methods.order(system)[0], work, system).map(|()| methods)
    }

    /// Collective. Begins a solve, and returns the methods that follow if this one fails. It overwrites all vectors
    /// but x and b.
    pub(super) fn select_first(&mut self, work: &mut Workspace<T>, system: &Loaded<T>) -> Result<&'static [Method]> {
        let is_open = self.settings.method == Method::Auto && system.is_hermitian && system.has_operators();
        if is_open && self.operators_are_hermitian.is_none() {
            self.operators_are_hermitian = Some(work.operators_are_hermitian(system)?);
        }
        let order = self.order(system);
        self.select(order[0], work, system).map(|()| &order[1..])
    }

    fn order(&self, system: &Loaded<T>) -> &'static [Method] {
        use Method::{BiCgStab, Cg, Gmres, Minres};

        let is_hermitian = system.is_hermitian && self.operators_are_hermitian != Some(false);
        let has_cycle = system.hierarchy.is_some();
        match self.settings.method {
            Cg => &[Cg],
            Minres => &[Minres],
            BiCgStab => &[BiCgStab],
            Gmres => &[Gmres],
            _ if is_hermitian && system.diagonal.wrong_sign.is_none() => &[Cg, Minres, Gmres],
            _ if is_hermitian => &[Minres, Gmres, BiCgStab],
            // A costly preconditioner leaves few steps, and GMRES makes the most of each.
            _ if has_cycle || system.custom_preconditioner().is_some() => &[Gmres, BiCgStab],
            _ => &[BiCgStab, Gmres],
        }
    }

    /// Builds and allocates for a method at its first use.
    pub(super) fn select(&mut self, method: Method, work: &mut Workspace<T>, system: &Loaded<T>) -> Result<()> {
        if let Some(index) = self.prepared.iter().position(|(own, _)| *own == method) {
            self.active = index;
            return Ok(());
        }
        let iteration: Box<dyn Iteration<T>> = match method {
            Method::Minres => Box::new(Minres::new(work)?),
            Method::BiCgStab => Box::new(BiCgStab::new(work)?),
            Method::Gmres => Box::new(Gmres::new(work, self.settings.steps_in_cycle(system))?),
            Method::Auto | Method::Cg => Box::new(Cg::new(work)?),
        };
        self.active = self.prepared.len();
        self.prepared.push((method, iteration));
        Ok(())
    }

    pub(super) fn method(&self) -> Method {
        self.prepared[self.active].0
    }

    pub(super) fn iteration(&mut self) -> &mut dyn Iteration<T> {
        &mut *self.prepared[self.active].1
    }

    /// The iterations without progress after which the method in use gives up. Progress can wait until the iteration
    /// has crossed the mesh, and takes longest in a method that nothing follows.
    pub(super) fn patience(&self, system: &Loaded<T>, is_last: bool) -> usize {
        let crossing = crossing(system);
        match self.method() {
            Method::Gmres => crossing.max(self.settings.steps_in_cycle(system).saturating_mul(3)),
            Method::BiCgStab if !is_last => 2 * crossing,
            Method::Cg | Method::Minres if is_last => usize::MAX,
            _ => 10 * crossing,
        }
    }
}

/// The iterations that each method gets if the caller sets no limit.
pub(super) fn default_limit<T: Value>(system: &Loaded<T>) -> usize {
    whole_size(system).saturating_mul(10)
}

/// Several times the iterations that it takes to cross a plane mesh of this size.
pub(super) fn crossing<T: Value>(system: &Loaded<T>) -> usize {
    200 + 10 * whole_size(system).isqrt()
}
