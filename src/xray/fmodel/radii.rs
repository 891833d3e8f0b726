//! The van der Waals radii of the bulk-solvent mask.

use crate::xray::model::species::element_of;

/// In Å: those of cctbx, which takes most from Bondi, J. Phys. Chem. 68 (1964) 441.
const RADII: &str = "\
    He=1.4 Li=1.82 Be=0.63 B=1.75 C=1.775 N=1.5 O=1.45 F=1.47 Ne=1.54 Na=2.27 Mg=1.73 Al=1.5 Si=2.1 P=1.9 S=1.8 \
    Cl=1.75 Ar=1.88 K=2.75 Ca=1.95 Sc=1.32 Ti=1.95 V=1.06 Cr=1.13 Mn=1.19 Fe=1.26 Co=1.13 Ni=1.63 Cu=1.4 Zn=1.39 \
    Ga=1.87 Ge=1.48 As=0.83 Se=1.9 Br=1.85 Kr=2.02 Rb=2.65 Sr=2.02 Y=1.61 Zr=1.42 Nb=1.33 Mo=1.75 Tc=2.0 Ru=1.2 \
    Rh=1.22 Pd=1.63 Ag=1.72 Cd=1.58 In=1.93 Sn=2.17 Sb=1.12 Te=1.26 I=1.98 Xe=2.16 Cs=3.01 Ba=2.41 La=1.83 Ce=1.86 \
    Pr=1.62 Nd=1.79 Pm=1.76 Sm=1.74 Eu=1.96 Gd=1.69 Tb=1.66 Dy=1.63 Ho=1.61 Er=1.59 Tm=1.57 Yb=1.54 Lu=1.53 Hf=1.4 \
    Ta=1.22 W=1.26 Re=1.3 Os=1.58 Ir=1.22 Pt=1.72 Au=1.66 Hg=1.55 Tl=1.96 Pb=2.02 Bi=1.73 Po=1.21 At=1.12 Rn=2.3 \
    Fr=3.24 Ra=2.57 Ac=2.12 Th=1.84 Pa=1.6 U=1.75 Np=1.71 Pu=1.67 Am=1.66 Cm=1.65 Bk=1.64 Cf=1.63";

/// Hydrogen gets 0, since the other radii include it. A name that is no element counts as carbon.
pub(super) fn radius(name: &str) -> f64 {
    let element = element_of(name).unwrap_or("C");
    let own = |entry: &str| entry.strip_prefix(element)?.strip_prefix('=')?.parse().ok();
    RADII.split(' ').find_map(own).unwrap_or(0.0)
}
