//! The names of scatterers: elements, ions, isotopes, and the types that CIF files give to waters and hydroxyls.

/// An element, isotope or type in its usual letter case, and a charge.
pub(crate) type Species = (String, i32);

/// The elements that the X-ray tables have, and D.
const ELEMENTS: [&str; 99] = [
    "H", "C", "N", "O", "S", "P", "D", "He", "Li", "Be", "B", "F", "Ne", "Na", "Mg", "Al", "Si", "Cl", "Ar", "K", "Ca",
    "Sc", "Ti", "V", "Cr", "Mn", "Fe", "Co", "Ni", "Cu", "Zn", "Ga", "Ge", "As", "Se", "Br", "Kr", "Rb", "Sr", "Y",
    "Zr", "Nb", "Mo", "Tc", "Ru", "Rh", "Pd", "Ag", "Cd", "In", "Sn", "Sb", "Te", "I", "Xe", "Cs", "Ba", "La", "Ce",
    "Pr", "Nd", "Pm", "Sm", "Eu", "Gd", "Tb", "Dy", "Ho", "Er", "Tm", "Yb", "Lu", "Hf", "Ta", "W", "Re", "Os", "Ir",
    "Pt", "Au", "Hg", "Tl", "Pb", "Bi", "Po", "At", "Rn", "Fr", "Ra", "Ac", "Th", "Pa", "U", "Np", "Pu", "Am", "Cm",
    "Bk", "Cf",
];

fn find_element(symbol: &str) -> Option<&'static str> {
    ELEMENTS.into_iter().find(|element| element.eq_ignore_ascii_case(symbol))
}

/// Whether this is an element's symbol, or D, in any letter case.
#[cfg(feature = "io")]
pub(crate) fn is_element(symbol: &str) -> bool {
    find_element(symbol).is_some()
}

/// The element of a symbol, an isotope (`7Li`) or a type (`Ow`, `OH`, `NH4`). A group stands for its central atom,
/// since files list its hydrogens separately or not at all.
pub(crate) fn element_of(name: &str) -> Option<&'static str> {
    if let Some(element) = find_element(name) {
        return Some(element);
    }
    match name.to_ascii_lowercase().as_str() {
        "2h" | "dw" => Some("D"),
        "hw" => Some("H"),
        "wat" | "water" | "hoh" | "h2o" | "d2o" | "oh2" | "h3o" => Some("O"),
        "nh" | "nh2" | "nh3" | "nh4" => Some("N"),
        "ch" | "ch2" | "ch3" => Some("C"),
        lower if matches!(lower.as_bytes(), [b'o', b'a'..=b'z']) => Some("O"),
        lower => find_element(without_mass_number(lower)),
    }
}

/// Whether the name begins with a mass number. `2H` is D, which has its own symbol.
pub(super) fn is_isotope(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_digit()) && !name.eq_ignore_ascii_case("2H")
}

fn without_mass_number(name: &str) -> &str {
    name.trim_start_matches(|c: char| c.is_ascii_digit())
}

/// Splits `Fe3+`, `FE+3`, `Cl-`, `7Li+` or `O` into the element and the charge. Any other name stays whole.
pub(crate) fn split_charge(species: &str) -> Species {
    let species = species.trim();
    let rest = without_mass_number(species).trim_start_matches(char::is_alphabetic);
    let size = |sign| match rest.strip_suffix(sign).or_else(|| rest.strip_prefix(sign))? {
        "" => Some(1),
        digits => digits.parse::<u8>().ok().map(i32::from),
    };
    match size('+').or_else(|| size('-').map(|size| -size)) {
        Some(charge) => (capitalize(&species[..species.len() - rest.len()]), charge),
        None => (capitalize(species), 0),
    }
}

/// An ion's name, such as `Fe3+`.
pub(super) fn ion_name((element, charge): &Species) -> String {
    format!("{element}{}{}", charge.unsigned_abs(), if *charge < 0 { '-' } else { '+' })
}

pub(super) fn capitalize(name: &str) -> String {
    let (start, mut name) = (name.len() - without_mass_number(name).len(), name.to_ascii_lowercase());
    if let Some(first) = name.get_mut(start..=start) {
        first.make_ascii_uppercase();
    }
    name
}
