//! Hall symbols, as International Tables vol. B, appendix 1.4.2, defines them.

use std::array::from_fn;

use super::matrix::{Matrix, apply, determinant, inverse, multiply};
use super::operation::{Operation, parse_triplet};
use super::space_group::SpaceGroup;
use crate::Result;

/// A rotation and a translation, in any basis.
type Affine = (Matrix, [f64; 3]);

const IDENTITY: Matrix = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

impl SpaceGroup {
    /// The group with any Hall symbol, a change of basis included. [`from_symbol`](Self::from_symbol) would read some
    /// of them, such as `P 4 2`, as another group's Hermann-Mauguin symbol.
    pub fn from_hall_symbol(symbol: &str) -> Result<Self> {
        let operations = generators(&symbol.to_lowercase().replace('_', " "));
        operations.and_then(|operations| Self::from_operations(operations).ok()).ok_or_else(|| {
            invalid!("`{symbol}` is not a known space group: a Hall symbol looks like `-P 2ybc` or `P 31 2 (0 0 4)`")
        })
    }
}

fn generators(symbol: &str) -> Option<Vec<Operation>> {
    let (symbol, basis) = match symbol.split_once('(') {
        Some((symbol, basis)) => (symbol, change_of_basis(basis.trim().strip_suffix(')')?)?),
        None => (symbol, (IDENTITY, [0.0; 3])),
    };
    let mut words = symbol.split_whitespace();
    let (is_centric, lattice) = without_sign(words.next()?);
    let mut generators: Vec<Affine> =
        centrings(lattice)?.into_iter().chain(IDENTITY).map(|shift| (IDENTITY, shift)).collect();
    generators.extend(is_centric.then_some((negated(IDENTITY), [0.0; 3])));
    let mut previous = None;
    for (position, word) in words.enumerate() {
        generators.push(generator(word, position, &mut previous)?);
    }
    previous?;

    let ((matrix, shift), matrix_inverse) = (basis, inverse(&basis.0));
    let in_new_basis = |(rotation, translation): Affine| {
        let rotation = multiply(&multiply(&matrix, &rotation), &matrix_inverse);
        let (own, rotated_shift) = (apply(&matrix, translation), apply(&rotation, shift));
        Operation::from_real(rotation, from_fn(|i| own[i] + shift[i] - rotated_shift[i])).ok()
    };
    generators.into_iter().map(in_new_basis).collect()
}

/// A triplet, or a shift of the origin in twelfths.
fn change_of_basis(text: &str) -> Option<Affine> {
    if text.contains(',') {
        return parse_triplet(text).filter(|(matrix, _)| determinant(matrix) != 0.0);
    }
    let twelfths: Option<Vec<_>> =
        text.split_whitespace().map(|word| Some(f64::from(word.parse::<i8>().ok()?) / 12.0)).collect();
    Some((IDENTITY, twelfths?.try_into().ok()?))
}

fn without_sign(word: &str) -> (bool, &str) {
    word.strip_prefix('-').map_or((false, word), |rest| (true, rest))
}

fn negated(matrix: Matrix) -> Matrix {
    matrix.map(|row| row.map(|entry| -entry))
}

fn centrings(lattice: &str) -> Option<Vec<[f64; 3]>> {
    let sixths: &[[u8; 3]] = match lattice {
        "p" => &[],
        "a" => &[[0, 3, 3]],
        "b" => &[[3, 0, 3]],
        "c" => &[[3, 3, 0]],
        "i" => &[[3, 3, 3]],
        "r" => &[[4, 2, 2]],
        "s" => &[[2, 2, 4]],
        "t" => &[[2, 4, 2]],
        "f" => &[[0, 3, 3], [3, 0, 3]],
        _ => return None,
    };
    Some(sixths.iter().map(|shift| shift.map(|sixths| f64::from(sixths) / 6.0)).collect())
}

/// Parses a matrix symbol such as `-2ybc`. The order and axis of the `previous` one set its default axis.
fn generator(word: &str, position: usize, previous: &mut Option<(u32, usize)>) -> Option<Affine> {
    let (is_improper, word) = without_sign(word);
    let mut letters = word.chars();
    let order = letters.next()?.to_digit(10)?;
    let (mut axis, mut diagonal, mut screw, mut shift) = (None, None, 0, [0.0; 3]);
    for letter in letters {
        match letter {
            'x'..='z' => axis = Some(letter as usize - 'x' as usize),
            '\'' | '"' | '*' => diagonal = Some(letter),
            '1'..='5' => screw = letter.to_digit(10).filter(|&screw| screw < order)?,
            'a'..='c' => shift[letter as usize - 'a' as usize] += 0.5,
            'u'..='w' => shift[letter as usize - 'u' as usize] += 0.25,
            'n' => shift = shift.map(|part| part + 0.5),
            'd' => shift = shift.map(|part| part + 0.25),
            _ => return None,
        }
    }
    if axis.is_none() && diagonal.is_none() {
        match (position, order, *previous) {
            (0, ..) | (_, 1, _) => axis = Some(2),
            (1, 2, Some((2 | 4, _))) => axis = Some(0),
            (1, 2, Some((3 | 6, _))) => diagonal = Some('\''),
            (2, 3, _) => diagonal = Some('*'),
            _ => return None,
        }
    }
    let axis = axis.or(previous.map(|(_, axis)| axis)).unwrap_or(2);
    *previous = Some((order, axis));

    let about_z = match (order, diagonal) {
        (1, None) => "x,y,z",
        (2, None) => "-x,-y,z",
        (3, None) => "-y,x-y,z",
        (4, None) => "-y,x,z",
        (6, None) => "x-y,x,z",
        (2, Some('\'')) if screw == 0 => "-y,-x,-z",
        (2, Some('"')) if screw == 0 => "y,x,-z",
        (3, Some('*')) if screw == 0 => "z,x,y",
        _ => return None,
    };
    let (about_z, renamed) = (parse_triplet(about_z)?.0, |i: usize| (i + 2 - axis) % 3);
    let rotation = from_fn(|i| from_fn(|j| about_z[renamed(i)][renamed(j)]));
    shift[axis] += f64::from(screw) / f64::from(order);
    Some((if is_improper { negated(rotation) } else { rotation }, shift))
}
