//! A unit cell with its symmetry.

use super::cell::UnitCell;
use super::operation::Operation;
use super::space_group::SpaceGroup;
use crate::Result;

/// A unit cell and a space group that fits it.
#[derive(Clone, Debug, PartialEq)]
pub struct Crystal {
    cell: UnitCell,
    space_group: SpaceGroup,
}

impl Crystal {
    /// Fails if the group's operations would change the cell's lengths by over 1% or its angles by over a degree.
    /// A smaller misfit, as from rounding, is averaged away, as cctbx does.
    pub fn new(cell: UnitCell, space_group: SpaceGroup) -> Result<Self> {
        if let Some(operation) = space_group.misfit(&cell) {
            return Err(invalid!("the cell {cell} is impossible in {space_group}: `{operation}` would distort it"));
        }
        let cell = cell.averaged(space_group.operations().iter().map(Operation::real_rotation))?;
        Ok(Self { cell, space_group })
    }

    /// Takes the symbols of [`SpaceGroup::from_symbol`]. Where one leaves the axes open, as `R -3` and `P 21` do, the
    /// cell decides.
    pub fn from_symbol(cell: UnitCell, symbol: &str) -> Result<Self> {
        let mut settings = SpaceGroup::settings(symbol)?;
        let fitting = settings.iter().position(|group| group.misfit(&cell).is_none());
        Self::new(cell, settings.swap_remove(fitting.unwrap_or(0)))
    }

    /// The unit cell.
    pub fn cell(&self) -> &UnitCell {
        &self.cell
    }

    /// The space group.
    pub fn space_group(&self) -> &SpaceGroup {
        &self.space_group
    }
}
