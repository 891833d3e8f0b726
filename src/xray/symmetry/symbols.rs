//! Finds space groups by the many ways in which their symbols are written.

use lazy_static::lazy_static;

use super::hall;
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
        Some(Self {
            number: number.parse().ok()?,
            hermann_mauguin,
            extended,
            hall,
            order: order.parse().ok()?,
            operations,
        })
    }

    fn group(&self) -> Result<SpaceGroup> {
        SpaceGroup::from_operations(self.operations.split(';').map(str::parse).collect::<Result<Vec<_>>>()?)
    }

    fn choice(&self) -> String {
        self.extended.split_once(':').map_or("", |(_, choice)| choice).to_lowercase()
    }

    /// Since 1992 the glide plane that lies in the centred face is written `e`.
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

/// The settings that a symbol can mean, the usual one first. Never empty.
pub(crate) fn settings(symbol: &str) -> Result<Vec<SpaceGroup>> {
    let mut lower = symbol.trim().to_lowercase();
    let in_words = [("origin choice 1", '1'), ("origin choice 2", '2'), ("hexagonal", 'h'), ("rhombohedral", 'r')];
    if let Some((start, choice)) = in_words.into_iter().find_map(|(words, choice)| Some((lower.find(words)?, choice))) {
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

/// A mistyped Hermann-Mauguin symbol is often a valid Hall symbol, so this takes only those that are tabulated or that
/// show what they are.
fn unmistakable_hall(symbol: &str) -> Result<SpaceGroup> {
    let symbol = symbol.trim();
    if symbol.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("hall:")) {
        return hall::group(&symbol[5..]);
    }
    if symbol.starts_with('-') {
        return hall::group(symbol);
    }
    let wanted = symbol.split([' ', '_']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ");
    let setting = SETTINGS.iter().find(|setting| setting.hall.eq_ignore_ascii_case(&wanted)).ok_or_else(|| {
        invalid!(
            "`{symbol}` is not a known space group; give a symbol such as `P 21 21 21`, a number or the operations"
        )
    })?;
    setting.group()
}

/// The number and extended symbol of a tabulated setting.
pub(super) fn identify(group: &SpaceGroup) -> Option<(u32, &'static str)> {
    let is_member = |triplet: &str| triplet.parse().is_ok_and(|operation| group.operations().contains(&operation));
    SETTINGS
        .iter()
        .find(|setting| setting.order == group.operations().len() && setting.operations.split(';').all(is_member))
        .map(|setting| (setting.number, setting.extended))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(feature = "io")]
    fn a_group_keeps_its_type_on_other_axes_and_origins() {
        for setting in SETTINGS.iter().filter(|setting| !setting.hall.contains('(')) {
            let moved = hall::group(&format!("{} (x+y+1/12,y+1/4,z-1/6)", setting.hall)).unwrap();
            let standard = settings(&setting.number.to_string()).unwrap().swap_remove(0);
            assert!(moved.may_be_same_type(&standard), "{}", setting.extended);
        }
        let moved = hall::group("-P 2yc (1 0 0)").unwrap();
        for other in ["C 2/c", "P 21/c", "P 2/m", "P c"] {
            assert!(!moved.may_be_same_type(&settings(other).unwrap()[0]), "{other}");
        }
    }

    #[test]
    fn every_setting_is_a_closed_group_found_by_its_symbols() {
        assert_eq!(SETTINGS.len(), 564);
        for setting in SETTINGS.iter() {
            let group = setting.group().unwrap();
            assert_eq!(group.operations().len(), setting.order, "{}", setting.extended);
            for symbol in [setting.extended, &setting.extended.replace(' ', "")] {
                assert_eq!(settings(symbol).unwrap()[0], group, "{symbol}");
            }
            for found in [hall::group(setting.hall), unmistakable_hall(setting.hall)] {
                assert_eq!(found.unwrap(), group, "{}", setting.hall);
            }
            for factored in [false, true].map(|on_atoms| group.factored(on_atoms)) {
                let sizes = [factored.on_atoms, factored.on_reflections, factored.centrings].map(|part| part.len());
                assert_eq!(sizes.iter().product::<usize>(), setting.order);
            }
        }
    }
}
