//! What an algorithm supplies to [`Base`](crate::Base).

use std::fmt::{Debug, Display};

use crate::driver::{Sealed, Source};
use crate::{Device, Properties, Result};

/// A token that only `Base` can make, and that [`Algorithm::workspace`] requires. Other crates can call hidden methods,
/// and a launch is sound only with the operand that its workspace was made for.
pub struct Permit(pub(super) ());

/// One of the library's algorithms, with its settings. [`Base`](crate::Base) carries it through its states.
///
/// The trait is sealed; only the three types below are for callers.
pub trait Algorithm: Sealed + Clone + Debug + Send + Sync + 'static {
    /// What [`load`](crate::Base::load) puts on the device.
    type Operand<'a>;

    /// What [`pin`](crate::Base::pin) fixes.
    type Shape<'a>;

    /// A choice of kernels and their sizes, as plain data.
    type Plan: Clone + Debug + Display + PartialEq + Send + Sync + 'static;

    /// The operand, checked and on the device. Every base made from one `load` shares it.
    #[doc(hidden)]
    type Loaded: Send + Sync + 'static;

    /// A checked shape, with whatever all plans need to know about it.
    #[doc(hidden)]
    type Problem: Send + Sync + 'static;

    /// The kernels and arrays of one plan.
    #[doc(hidden)]
    type Workspace: Send + Sync + 'static;

    /// What one run takes.
    #[doc(hidden)]
    type Input<'a>;

    /// What one run gives, which may borrow from the workspace.
    #[doc(hidden)]
    type Output<'w>;

    /// Checks the settings, and names the general program.
    #[doc(hidden)]
    fn source(&self, device: &Properties) -> Result<Source>;

    /// Checks the operand and copies it to the device.
    #[doc(hidden)]
    fn upload(&self, device: &Device, operand: Self::Operand<'_>) -> Result<Self::Loaded>;

    /// Checks that `operand` has the structure of `loaded` and replaces its values. A refused operand changes nothing.
    #[doc(hidden)]
    fn overwrite(&self, loaded: &mut Self::Loaded, operand: Self::Operand<'_>) -> Result<()>;

    /// A copy of `loaded`, for an update of an operand that other bases share.
    #[doc(hidden)]
    fn duplicate(&self, loaded: &Self::Loaded) -> Result<Self::Loaded>;

    /// Checks the shape against the operand.
    #[doc(hidden)]
    fn problem(&self, loaded: &Self::Loaded, shape: Self::Shape<'_>) -> Result<Self::Problem>;

    /// The plans that suit the problem, best first. Plans for other kinds of device are included, so that any device
    /// can test them. This must be a pure function.
    #[doc(hidden)]
    fn plans(&self, device: &Properties, problem: &Self::Problem) -> Vec<Self::Plan>;

    /// Builds and allocates all that runs will need. A caller can force any plan, and one that does not suit the
    /// problem or the device is [`Error::Unsupported`](crate::Error::Unsupported).
    #[doc(hidden)]
    fn workspace(
        &self,
        permit: Permit,
        device: &Device,
        loaded: &Self::Loaded,
        problem: &Self::Problem,
        plan: &Self::Plan,
    ) -> Result<Self::Workspace>;

    /// Renews what the workspace derived from the operand's values, without building or allocating.
    #[doc(hidden)]
    fn refresh(
        &self,
        _loaded: &Self::Loaded,
        _problem: &Self::Problem,
        _workspace: &mut Self::Workspace,
    ) -> Result<()> {
        Ok(())
    }

    /// One run.
    #[doc(hidden)]
    fn launch<'w>(
        &self,
        loaded: &Self::Loaded,
        problem: &Self::Problem,
        workspace: &'w mut Self::Workspace,
        input: Self::Input<'_>,
    ) -> Result<Self::Output<'w>>;
}

/// The items of [`Algorithm`] that concern the operand, for an algorithm that has none.
macro_rules! no_operand {
    () => {
        type Operand<'a> = ();
        type Loaded = ();

        fn upload(&self, _: &$crate::Device, (): ()) -> $crate::Result<()> {
            Ok(())
        }

        fn overwrite(&self, (): &mut (), (): ()) -> $crate::Result<()> {
            Ok(())
        }

        fn duplicate(&self, (): &()) -> $crate::Result<()> {
            Ok(())
        }
    };
}
pub(crate) use no_operand;
