//! SHELX's `.hkl` files: h, k and l in four columns each, then the intensity and its uncertainty in eight.

use crate::io::file::{File, parse_number};

/// The indices, if the text is in this format. Its fields may touch, and a row of zeros ends it.
pub(super) fn indices(file: File<'_>, text: &str) -> Option<Vec<[i32; 3]>> {
    // Some programs separate the fields by spaces alone. Only the name tells such a file from a table.
    let is_named = file
        .0
        .file_name()
        .is_some_and(|name| name.to_string_lossy().to_lowercase().trim_end_matches(".gz").ends_with(".hkl"));
    let row = |line: &str| fixed_fields(line).or_else(|| free_fields(line).filter(|_| is_named));
    let (mut indices, mut lines) = (Vec::new(), text.lines().filter(|line| !line.trim().is_empty()));
    while let Some(line) = lines.next() {
        let is_end =
            line.split_whitespace().count() >= 3 && line.chars().all(|c| c.is_whitespace() || "0.".contains(c));
        if is_end && !indices.is_empty() {
            if lines.next().and_then(row).is_some() {
                file.note(format!(
                    "the row of zeros after {} reflections ends a SHELX file; the rest is left out",
                    indices.len()
                ));
            }
            return Some(indices);
        }
        indices.push(row(line)?);
    }
    if is_named && !indices.is_empty() {
        file.note("there is no closing row of zeros, so the file may be truncated");
    }
    (!indices.is_empty()).then_some(indices)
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
