//! SHELX's `.hkl` files: h, k and l in four columns each, then the intensity and its uncertainty in eight.

use crate::io::file::parse_number;

/// The indices, if the text is in this format. Fields may touch. With `allows_spaces`, they may be anywhere.
pub(super) fn read(text: &str, allows_spaces: bool) -> Option<Vec<[f64; 3]>> {
    let row = |line: &str| fixed_fields(line).or_else(|| free_fields(line).filter(|_| allows_spaces));
    let mut points = Vec::new();
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        // The indices 0 0 0 close the list, whatever uncertainty and batch number they have.
        let mut numbers = line.split_whitespace().map(parse_number);
        let is_origin = numbers.by_ref().take(3).filter(|&index| index == Some(0.0)).count() == 3;
        let has_intensity = numbers.next().is_some_and(|intensity| intensity.is_none_or(|value| value > 0.0));
        if is_origin && !has_intensity && !points.is_empty() {
            break;
        }
        match row(line) {
            Some(hkl) => points.push(hkl.map(f64::from)),
            // With an intensity, 0 0 0 is a reflection, unless instructions follow it.
            None if points.len() > 1
                && points.pop() == Some([0.0; 3])
                && line.trim_start().starts_with(char::is_alphabetic) =>
            {
                break;
            }
            None => return None,
        }
    }
    (!points.is_empty()).then_some(points)
}

fn fixed_fields(line: &str) -> Option<[i32; 3]> {
    let index = |place: usize| line.get(4 * place..4 * place + 4)?.trim_start_matches(' ').parse().ok();
    // An intensity that overflows its field is printed as stars.
    let is_value = |text: &str| parse_number(text.trim()).is_some() || text.bytes().all(|byte| byte == b'*');
    let hkl = [index(0)?, index(1)?, index(2)?];
    (is_value(line.get(12..20)?) && is_value(line.get(20..28)?)).then_some(hkl)
}

fn free_fields(line: &str) -> Option<[i32; 3]> {
    let [h, k, l, intensity, sigma, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    parse_number(intensity).and(parse_number(sigma))?;
    Some([h.parse().ok()?, k.parse().ok()?, l.parse().ok()?])
}
