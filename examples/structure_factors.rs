//! The low-order reflections of rutile, and how they change when its oxygen moves.

use clathra::xray::{Atom, Crystal, Scattering, StructureFactors, UnitCell};
use clathra::{Base, Device};

fn main() -> anyhow::Result<()> {
    let rutile = Crystal::from_symbol(UnitCell::new([4.594, 4.594, 2.959], [90.0; 3])?, "P 42/m n m")?;
    let atoms = |x| [Atom::new("Ti4+", [0.0; 3]).with_b_iso(0.5), Atom::new("O2-", [x, x, 0.0]).with_b_iso(0.4)];
    let reflections = rutile.unique_reflections(1.5)?;

    let algorithm = StructureFactors::<f64>::new(&rutile).scattering(Scattering::default().charges(true));
    let mut factors = Base::new(&Device::best()?, algorithm)?.load(&atoms(0.305))?.pin(&reflections)?;
    let before = factors.run()?.to_vec()?;
    factors.update(&atoms(0.315))?;
    let after = factors.run()?.to_vec()?;

    for ((hkl, before), after) in reflections.iter().zip(before).zip(after) {
        println!("{hkl:?}  |F| = {:6.2}, then {:6.2}", before.norm(), after.norm());
    }
    Ok(())
}
