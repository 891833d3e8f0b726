//! Finds the one space group that a file's operations, symbols and number mean.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use super::evidence::Evidence;
use crate::Result;
use crate::io::model::choice::ModelChoice;
use crate::xray::{Crystal, Operation, SpaceGroup, UnitCell};

const GIVE_GROUP: &str = "give the space group (--space-group, ModelChoice::space_group)";

/// Everything that a file says about its symmetry.
#[derive(Default)]
pub(crate) struct Symmetry<'a> {
    pub(crate) operations: Vec<Operation>,
    pub(crate) hall_symbols: Vec<&'a str>,
    pub(crate) symbols: Vec<&'a str>,
    pub(crate) numbers: Vec<u32>,
    /// The origin choice, `1` or `2`, where a tag of its own gives it.
    pub(crate) origin: Option<&'a str>,
    /// For messages.
    pub(crate) line: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Hall,
    HermannMauguin,
    Number,
}

/// One of the file's symbols, or its space group number.
struct Name {
    /// Such as "the symbol `P 21/c`".
    title: String,
    kind: Kind,
    /// The usual setting, whether or not it fits the cell.
    usual: SpaceGroup,
    /// The settings that fit the cell, the usual one first.
    fitting: Vec<SpaceGroup>,
}

impl Name {
    fn new(kind: Kind, title: String, mut settings: Vec<SpaceGroup>, cell: &UnitCell) -> Self {
        let usual = settings[0].clone();
        settings.retain(|group| group.misfit(cell).is_none());
        Self { title, kind, usual, fitting: settings }
    }

    /// Whether the name can stand for this group. A symbol fixes the setting, unless the setting is not tabulated or
    /// none fits the cell. A number fixes only the type.
    fn allows(&self, group: &SpaceGroup) -> bool {
        self.fitting.contains(group)
            || (self.kind == Kind::Number || self.fitting.is_empty() || group.number().is_none())
                && self.usual.may_be_same_type(group)
    }
}

impl Symmetry<'_> {
    pub(crate) fn crystal(&self, cell: UnitCell, evidence: &Evidence<'_>, choice: &ModelChoice) -> Result<Crystal> {
        if let Some(symbol) = &choice.space_group {
            let name = Name::new(Kind::HermannMauguin, format!("`{symbol}`"), SpaceGroup::settings(symbol)?, &cell);
            return choose_origin(&name, &name.fitting, cell, evidence);
        }
        if choice.listed_operations {
            ensure_input!(!self.operations.is_empty(), "the listed operations are asked for, but the file lists none");
            return Crystal::new(cell, SpaceGroup::from_operations(self.operations.iter().copied())?);
        }
        let (names, mut unread) = self.names(&cell);
        let crystal = if self.operations.is_empty() {
            // A number cannot stand in for an unknown symbol, whose setting it does not tell.
            let has_substitute = names.iter().any(|name| name.kind != Kind::Number || self.symbols.is_empty());
            match unread.pop().filter(|_| !has_substitute) {
                Some((_, error)) => return Err(invalid!("{error} (--space-group, ModelChoice::space_group)")),
                None => self.by_names(&names, cell, evidence)?,
            }
        } else {
            let crystal = self.by_operations(&names, cell, evidence)?;
            if crystal.space_group().operations().len() == 1 {
                check_identity_alone(&crystal, &names, &unread, evidence)?;
            }
            crystal
        };
        check_origin(crystal, evidence)
    }

    /// The names that can be read, and each symbol that cannot with its error.
    fn names(&self, cell: &UnitCell) -> (Vec<Name>, Vec<(&str, crate::Error)>) {
        let (mut names, mut unread) = (Vec::new(), Vec::new());
        for symbol in &self.hall_symbols {
            match SpaceGroup::from_hall_symbol(symbol).and_then(|group| Crystal::new(*cell, group)) {
                Ok(crystal) => names.push(Name::new(
                    Kind::Hall,
                    format!("the Hall symbol `{symbol}`"),
                    vec![crystal.space_group().clone()],
                    cell,
                )),
                Err(error) => unread.push((*symbol, error)),
            }
        }
        for symbol in &self.symbols {
            match SpaceGroup::settings(symbol) {
                Ok(settings) => {
                    names.push(Name::new(Kind::HermannMauguin, format!("the symbol `{symbol}`"), settings, cell))
                }
                Err(error) => unread.push((*symbol, error)),
            }
        }
        for number in &self.numbers {
            let Ok(settings) = SpaceGroup::settings(&number.to_string()) else { continue };
            let mut name = Name::new(Kind::Number, format!("the number {number}"), settings, cell);
            name.fitting = with_origins(&name.fitting);
            names.push(name);
        }
        (names, unread)
    }

    fn by_names(&self, names: &[Name], cell: UnitCell, evidence: &Evidence<'_>) -> Result<Crystal> {
        let first = names.first().ok_or_else(|| invalid!("the model has no space group; {GIVE_GROUP}"))?;
        let has_origin =
            |group: &SpaceGroup| origin_of(group).zip(self.origin).is_none_or(|(own, wanted)| own == wanted);
        let is_agreed = |group: &&SpaceGroup| has_origin(group) && names.iter().all(|name| name.allows(group));
        let agreed: Vec<_> = first.fitting.iter().filter(is_agreed).cloned().collect();
        if !agreed.is_empty() || first.fitting.is_empty() {
            return choose_origin(first, &agreed, cell, evidence);
        }
        let candidates = crystals(cell, names.iter().flat_map(|name| with_origins(&name.fitting)))?;
        let is_disputed = candidates.iter().any(|candidate| *candidate != candidates[0]);
        evidence.pick(&candidates).filter(|_| is_disputed).cloned().ok_or_else(|| {
            let origin = self.origin.map(|origin| format!("origin choice {origin}"));
            let titles: Vec<_> = names.iter().map(|name| name.title.clone()).chain(origin).collect();
            invalid!("the file's names for its space group conflict: {} disagree; {GIVE_GROUP}", titles.join(" and "))
        })
    }

    /// The operations fix the setting, so a Hermann-Mauguin symbol for another setting of their group is no conflict.
    fn by_operations(&self, names: &[Name], cell: UnitCell, evidence: &Evidence<'_>) -> Result<Crystal> {
        let group = SpaceGroup::from_operations(self.operations.iter().copied())
            .map_err(|error| invalid!("{error}; correct them, or {GIVE_GROUP}"))?;
        let listed: BTreeSet<_> = self.operations.iter().chain([&Operation::IDENTITY]).collect();
        let (order, is_closed) = (group.operations().len(), group.operations().len() == listed.len());
        // A symbol and real operations together outweigh a number. Programs write `P 1` and `x,y,z` by default.
        let ignores_number = order > 1 && names.iter().any(|name| name.kind != Kind::Number);
        let symbols = || names.iter().filter(|name| !(name.kind == Kind::Number && ignores_number));
        let refuse = |fault: String| refusal(&fault, order);

        // The operations may be only a part of the named group.
        for name in symbols() {
            let is_larger = |other: &&SpaceGroup| other.operations().len() > order && contains(other, &group);
            let larger = with_origins(&name.fitting.iter().filter(is_larger).cloned().collect::<Vec<_>>());
            if larger.is_empty() {
                continue;
            } else if !is_closed {
                return choose_origin(name, &larger, cell, evidence);
            }
            let candidates = crystals(cell, std::iter::once(group.clone()).chain(larger))?;
            if candidates[1..].iter().any(|larger| evidence.lists_all_images(&candidates[0], larger)) {
                return Ok(candidates[0].clone());
            }
            let all = candidates[1].space_group().operations().len();
            let fault = || refuse(format!("disagree with {}: they are only {order} of its {all}", name.title));
            return evidence.pick(&candidates).cloned().ok_or_else(fault);
        }

        let is_generated = |other: &SpaceGroup| other.operations().len() == order && other.may_be_same_type(&group);
        if !is_closed && !symbols().any(|name| name.fitting.iter().any(is_generated)) {
            return Err(refuse(format!("are inconsistent: these {} are not a group", listed.len())));
        }
        let crystal = Crystal::new(cell, group.clone())?;
        // A Hall symbol fixes the setting too. The atoms decide between the two, or else the other symbol does.
        if let Some(hall) = names.iter().find(|name| name.kind == Kind::Hall && !contains(&group, &name.usual)) {
            let supports_operations = |name: &Name| {
                name.kind == Kind::HermannMauguin
                    && name.fitting.contains(&group)
                    && !name.fitting.contains(&hall.usual)
            };
            return match evidence.compare(&crystal, &Crystal::new(cell, hall.usual.clone())?) {
                Ordering::Greater => Ok(crystal),
                Ordering::Equal if names.iter().any(supports_operations) => Ok(crystal),
                _ => Err(refuse(format!("give {group}, and so disagree with {}", hall.title))),
            };
        }
        let is_confirmed = names.iter().any(|name| name.usual.may_be_same_type(&group))
            || symbols().any(|name| name.fitting.iter().any(|other| contains(&group, other)));
        // A symbol that does not fit the cell refers to other axes, so it cannot be compared.
        let Some(name) = symbols().find(|name| !is_confirmed && !name.fitting.is_empty()) else { return Ok(crystal) };
        match evidence.pick(&[crystal.clone(), Crystal::new(cell, name.fitting[0].clone())?]) {
            Some(picked) if *picked == crystal => Ok(crystal),
            _ => Err(refuse(format!("give {group}, and so disagree with {}", name.title))),
        }
    }
}

fn refusal(fault: &str, order: usize) -> crate::Error {
    invalid!(
        "the listed symmetry operations {fault}; correct them, {GIVE_GROUP}, or take the {order} that they generate \
         (--listed-operations, ModelChoice::listed_operations)"
    )
}

/// Refuses `x,y,z` alone beside a symbol that does not fit the cell or cannot be read, unless the file shows that it
/// lists the whole cell. That is so for a primitive cell under the symbol of the conventional one.
fn check_identity_alone(
    crystal: &Crystal,
    names: &[Name],
    unread: &[(&str, crate::Error)],
    evidence: &Evidence<'_>,
) -> Result<()> {
    // Words such as `unknown` claim no symmetry, and neither does `P 1 (no. 1)`.
    let claims_symmetry = |symbol: &str| {
        symbol.starts_with(|c: char| "-PABCFIRH".contains(c.to_ascii_uppercase()))
            && !symbol
                .split_once('(')
                .is_some_and(|(start, rest)| start.replace(' ', "") == "P1" && !rest.contains('-'))
    };
    let fault = if let Some(name) = names.iter().find(|name| name.fitting.is_empty()) {
        let rotations: BTreeSet<_> = name.usual.operations().iter().map(Operation::rotation).collect();
        // One or two atoms have some symmetry by chance.
        let is_telling = rotations.len() < name.usual.operations().len() || evidence.atom_count() > 2;
        let is_whole = is_telling && evidence.has_rotations(crystal, rotations.len());
        (!is_whole).then(|| format!("{} is of a larger group, which does not fit the cell", name.title))
    } else {
        let symbol = unread.iter().find(|(symbol, _)| claims_symmetry(symbol));
        let has_other_symbol = names.iter().any(|name| name.kind != Kind::Number);
        symbol.filter(|_| !has_other_symbol).map(|(_, error)| error.to_string())
    };
    match fault {
        Some(fault) if !evidence.formula_fits(crystal) => Err(refusal(&format!("are only `x,y,z`, but {fault}"), 1)),
        _ => Ok(()),
    }
}

fn contains(group: &SpaceGroup, subgroup: &SpaceGroup) -> bool {
    subgroup.operations().iter().all(|operation| group.operations().contains(operation))
}

fn crystals(cell: UnitCell, groups: impl Iterator<Item = SpaceGroup>) -> Result<Vec<Crystal>> {
    groups.map(|group| Crystal::new(cell, group)).collect()
}

/// `1` or `2`, for a group that has two choices of origin.
fn origin_of(group: &SpaceGroup) -> Option<&'static str> {
    group.symbol()?.split_once(':').map(|(_, choice)| choice).filter(|choice| ["1", "2"].contains(choice))
}

/// The first of these settings, and the first with another origin choice.
fn with_origins(settings: &[SpaceGroup]) -> Vec<SpaceGroup> {
    let Some((first, rest)) = settings.split_first() else { return Vec::new() };
    let own = if rest.is_empty() { None } else { origin_of(first) };
    let other = own.and_then(|own| rest.iter().find(|group| origin_of(group) != Some(own)));
    std::iter::once(first).chain(other).cloned().collect()
}

/// The first of these settings of a name. If they have two origins, the evidence must choose.
fn choose_origin(name: &Name, settings: &[SpaceGroup], cell: UnitCell, evidence: &Evidence<'_>) -> Result<Crystal> {
    let candidates = crystals(cell, with_origins(settings).into_iter())?;
    let [first, second] = &candidates[..] else {
        return candidates.into_iter().next().map_or_else(|| Crystal::new(cell, name.usual.clone()), Ok);
    };
    let verdict = evidence.compare(first, second);
    ensure_input!(
        verdict.is_ne(),
        "{} has two choices of origin, and the file's multiplicities, formula and distances do not tell which is \
         meant; {GIVE_GROUP} as `{}` or `{}`",
        name.title,
        second.space_group(),
        first.space_group()
    );
    Ok(if verdict.is_gt() { first } else { second }.clone())
}

/// Refuses a file that names one origin and has the coordinates of the other. The formula alone cannot show that.
fn check_origin(crystal: Crystal, evidence: &Evidence<'_>) -> Result<Crystal> {
    let symbol = crystal.space_group().symbol().unwrap_or("");
    let other = match symbol.split_once(':') {
        Some((name, "1")) => Crystal::from_symbol(*crystal.cell(), &format!("{name}:2"))?,
        Some((name, "2")) => Crystal::from_symbol(*crystal.cell(), &format!("{name}:1"))?,
        _ => return Ok(crystal),
    };
    let (by_formula, by_multiplicities) =
        (evidence.by_formula(&other, &crystal), evidence.by_multiplicities(&other, &crystal));
    let support = match (by_multiplicities, by_formula) {
        (Ordering::Greater, Ordering::Greater | Ordering::Equal) => "multiplicities",
        (Ordering::Equal, Ordering::Greater) if evidence.by_distances(&other, &crystal).is_gt() => {
            "formula and distances"
        }
        _ => return Ok(crystal),
    };
    Err(invalid!(
        "the file's symmetry is `{symbol}`, but its {support} fit only the other origin, `{}`; {GIVE_GROUP}",
        other.space_group()
    ))
}
