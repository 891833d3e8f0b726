//! SHELX's `.hkl` files: h, k and l in four columns each, then the intensity and its uncertainty in eight.

use crate::io::file::parse_number;

/// The indices, if the text is in this format. Its fields may touch, or with `allows_spaces` stand anywhere.
pub(super) fn read(text: &str, allows_spaces: bool) -> Option<Vec<[f64; 3]>> {
    let row = |line: &str| fixed_fields(line).or_else(|| free_fields(line).filter(|_| allows_spaces));
    let mut points = Vec::new();
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        // Zeros close the list, whatever batch number follows them. With an intensity, 0 0 0 is a reflection.
        let numbers = || line.split_whitespace().take(5).map(parse_number);
        let is_closing = numbers().count() >= 3 && numbers().all(|number| number == Some(0.0));
        if is_closing && !points.is_empty() {
            break;
        }
        points.push(row(line)?.map(f64::from));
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
