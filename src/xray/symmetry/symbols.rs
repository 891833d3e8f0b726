//! Looks up space groups in the table of settings, by any usual spelling of their symbols.

use std::fmt;

use lazy_static::lazy_static;

use super::space_group::SpaceGroup;
use crate::Result;

struct Setting {
    number: u32,
    /// With spaces, and without a choice of origin or axes.
    hermann_mauguin: &'static str,
    /// With `:1`, `:2`, `:H` or `:R` where there is a choice.
    extended: &'static str,
    hall: &'static str,
    order: usize,
    operations: &'static str,
}

lazy_static! {
    static ref SETTINGS: Vec<Setting> = include_str!("space_groups.tsv").lines().filter_map(Setting::parse).collect();
}

impl Setting {
    fn parse(line: &'static str) -> Option<Self> {
        let [number, hermann_mauguin, extended, hall, order, operations] = *line.split('\t').collect::<Vec<_>>() else {
            return None;
        };
        let (number, order) = (number.parse().ok()?, order.parse().ok()?);
        Some(Self { number, hermann_mauguin, extended, hall, order, operations })
    }

    fn group(&self) -> Result<SpaceGroup> {
        SpaceGroup::from_operations(self.operations.split(';').map(str::parse).collect::<Result<Vec<_>>>()?)
    }

    fn choice(&self) -> String {
        self.extended.split_once(':').map_or("", |(_, choice)| choice).to_lowercase()
    }

    /// The symbol as written since 1992, with `e` for the glide plane that lies in the centred face.
    fn with_double_glide(&self) -> String {
        let mut parts: Vec<&str> = self.hermann_mauguin.split(' ').collect();
        if let Some(face) = ["A", "B", "C"].iter().position(|&lattice| lattice == parts[0]) {
            parts[1 + face] = "e";
        }
        compact(&parts.concat())
    }

    fn is_named(&self, name: &str) -> bool {
        let own = compact(self.hermann_mauguin);
        let short = || compact(&self.hermann_mauguin.split(' ').filter(|&part| part != "1").collect::<String>());
        name == own
            || name == self.number.to_string()
            || ((3..=15).contains(&self.number) && name == short())
            || [39, 41, 64, 67, 68].contains(&self.number) && name == self.with_double_glide()
            // Before 1983 cubic symbols had no bar over the 3.
            || (self.number >= 200 && name == own.replace("-3", "3"))
    }
}

fn compact(symbol: &str) -> String {
    symbol.to_lowercase().chars().filter(|c| !c.is_whitespace() && !"_()".contains(*c)).collect()
}

/// Drops the axes of a full symbol that the short one leaves out: `P 21/n 21/m 21/a` is `P n m a`.
fn shorten(parts: &[&str]) -> String {
    let plane = |part: &str| part.rsplit('/').next().unwrap_or(part).to_owned();
    match *parts {
        [lattice, first, ref rest @ ..] if first != "1" && !rest.is_empty() && rest != ["1", "1"] => {
            let keeps_axis = !first.starts_with('2') && !matches!(rest[0], "-3" | "3");
            let first = if keeps_axis { first.into() } else { plane(first) };
            [lattice.into(), first].into_iter().chain(rest.iter().map(|part| plane(part))).collect()
        }
        _ => parts.concat(),
    }
}

impl SpaceGroup {
    /// The group with a Hermann-Mauguin symbol (`P 1 21/c 1`, `P21/c`, `H 3`, `F d -3 m:1`), a number, or the Hall
    /// symbol of a tabulated setting. Where a symbol leaves a choice, this takes unique axis b, hexagonal axes and
    /// origin choice 2, like cctbx. [`Crystal::from_symbol`](crate::xray::Crystal::from_symbol) lets the cell decide.
    pub fn from_symbol(symbol: &str) -> Result<Self> {
        Ok(Self::settings(symbol)?.swap_remove(0))
    }

    /// The extended Hermann-Mauguin symbol, if this is a tabulated setting.
    pub fn symbol(&self) -> Option<&'static str> {
        self.setting().map(|setting| setting.extended)
    }

    /// The number in International Tables, if this is a tabulated setting.
    pub fn number(&self) -> Option<u32> {
        self.setting().map(|setting| setting.number)
    }

    fn setting(&self) -> Option<&'static Setting> {
        let is_member = |triplet: &str| triplet.parse().is_ok_and(|operation| self.operations().contains(&operation));
        let order = self.operations().len();
        SETTINGS.iter().find(|setting| setting.order == order && setting.operations.split(';').all(is_member))
    }

    /// Whether the two can be one space group in two settings. This is exact for tabulated settings. For others it
    /// compares the kinds of their axes and planes, which a few different groups have in common.
    #[cfg(feature = "io")]
    pub(crate) fn may_be_same_type(&self, other: &Self) -> bool {
        self == other
            || match (self.number(), other.number()) {
                (Some(own), Some(other)) => own == other,
                _ => self.symmetry_elements() == other.symmetry_elements(),
            }
    }

    /// The settings that a symbol can mean, the usual one first. Never empty.
    pub(crate) fn settings(symbol: &str) -> Result<Vec<Self>> {
        let mut lower = symbol.trim().to_lowercase();
        let in_words = [("origin choice 1", '1'), ("origin choice 2", '2'), ("hexagonal", 'h'), ("rhombohedral", 'r')];
        if let Some((start, choice)) =
            in_words.into_iter().find_map(|(words, choice)| Some((lower.find(words)?, choice)))
        {
            lower = format!("{}:{choice}", lower[..start].trim_end_matches([' ', ',', ':', '(', '{', '[']));
        }
        let (name, choice) = lower.split_once(':').map_or((lower.as_str(), ""), |(name, choice)| (name, choice.trim()));
        // The ICSD appends its choice as a letter.
        let letters = [('s', "1"), ('z', "2"), ('h', "h"), ('r', "r")];
        let appended = letters.into_iter().find_map(|(letter, meant)| Some((name.trim().strip_suffix(letter)?, meant)));
        let (name, choice) = appended.unwrap_or((name, choice));
        let parts: Vec<&str> = name.split_whitespace().collect();
        let (mut name, mut choice) = (compact(&shorten(&parts)), choice);
        if let Some(rest) = name.strip_prefix('h') {
            (name, choice) = (format!("r{rest}"), "h");
        }

        let is_chosen = |setting: &&Setting| choice.is_empty() || setting.choice() == choice;
        let mut found: Vec<&Setting> =
            SETTINGS.iter().filter(|setting| setting.is_named(&name)).filter(is_chosen).collect();
        if found.is_empty() {
            return unmistakable_hall(symbol).map(|group| vec![group]);
        }
        found.sort_by_key(|setting| setting.choice() == "1");
        found.into_iter().map(Setting::group).collect()
    }
}

impl fmt::Display for SpaceGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.symbol() {
            Some(symbol) => f.write_str(symbol),
            None => write!(f, "a setting with {} operations", self.operations().len()),
        }
    }
}

/// A mistyped Hermann-Mauguin symbol is often a valid Hall symbol, so this takes a Hall symbol only if it is
/// tabulated, or begins with `Hall:` or a minus sign.
fn unmistakable_hall(symbol: &str) -> Result<SpaceGroup> {
    let symbol = symbol.trim();
    if symbol.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("hall:")) {
        return SpaceGroup::from_hall_symbol(&symbol[5..]);
    }
    if symbol.starts_with('-') {
        return SpaceGroup::from_hall_symbol(symbol);
    }
    let wanted = symbol.split([' ', '_']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ");
    let setting = SETTINGS.iter().find(|setting| setting.hall.eq_ignore_ascii_case(&wanted)).ok_or_else(|| {
        invalid!(
            "`{symbol}` is not a known space group; give a symbol such as `P 21 21 21`, a number or the operations"
        )
    })?;
    setting.group()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(feature = "io")]
    fn a_group_keeps_its_type_on_other_axes_and_origins() {
        for setting in SETTINGS.iter().filter(|setting| !setting.hall.contains('(')) {
            let moved = SpaceGroup::from_hall_symbol(&format!("{} (x+y+1/12,y+1/4,z-1/6)", setting.hall)).unwrap();
            let standard = SpaceGroup::from_symbol(&setting.number.to_string()).unwrap();
            assert!(moved.may_be_same_type(&standard), "{}", setting.extended);
        }
        let moved = SpaceGroup::from_hall_symbol("-P 2yc (1 0 0)").unwrap();
        for other in ["C 2/c", "P 21/c", "P 2/m", "P c"] {
            assert!(!moved.may_be_same_type(&SpaceGroup::from_symbol(other).unwrap()), "{other}");
        }
    }

    #[test]
    fn every_setting_is_a_closed_group_found_by_its_symbols() {
        assert_eq!(SETTINGS.len(), 564);
        for setting in SETTINGS.iter() {
            let group = setting.group().unwrap();
            assert_eq!(group.operations().len(), setting.order, "{}", setting.extended);
            for symbol in [setting.extended, &setting.extended.replace(' ', "")] {
                assert_eq!(SpaceGroup::from_symbol(symbol).unwrap(), group, "{symbol}");
            }
            for found in [SpaceGroup::from_hall_symbol(setting.hall), unmistakable_hall(setting.hall)] {
                assert_eq!(found.unwrap(), group, "{}", setting.hall);
            }
            for factored in [false, true].map(|on_atoms| group.factored(on_atoms)) {
                let sizes = [factored.on_atoms, factored.on_reflections, factored.centrings].map(|part| part.len());
                assert_eq!(sizes.iter().product::<usize>(), setting.order);
            }
        }
    }
}
