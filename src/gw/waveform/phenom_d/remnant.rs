//! The black hole that a merger leaves, and how it rings.

use lazy_static::lazy_static;

use crate::gw::waveform::binary::{Binary, polynomial};

lazy_static! {
    /// The mode's frequency and damping frequency, against the spin.
    static ref RINGDOWN: [Spline; 2] = {
        let rows: Vec<[f64; 3]> = parse_table(include_str!("tables/ringdown.tsv"));
        [1, 2].map(|column| Spline::new(rows.iter().map(|row| (row[0], row[column])).collect()))
    };
}

/// The numbers of each line that has `N` of them, which leaves headings and labels out.
pub(super) fn parse_table<const N: usize>(text: &str) -> Vec<[f64; N]> {
    let numbers = |line: &str| Vec::from_iter(line.split('\t').filter_map(|word| word.parse().ok())).try_into().ok();
    text.lines().filter_map(numbers).collect()
}

pub(super) fn final_spin(binary: &Binary) -> f64 {
    let (eta, spin) = (binary.eta, binary.sum(|x, c| c * x * x));
    let orbit = [
        polynomial(eta, &[3.4641016151377544, -4.399247300629289, 9.397292189321194, -13.180949901606242]),
        -0.0850917821418767 - 5.837029316602263 * eta,
        0.1014665242971878 - 2.0967746996832157 * eta,
        -1.3546806617824356 + 4.108962025369336 * eta,
        -0.8676969352555539 + 2.064046835273906 * eta,
    ];
    spin + eta * polynomial(spin, &orbit)
}

/// The share of the total mass that is radiated.
fn radiated_energy(binary: &Binary) -> f64 {
    let spin = binary.sum(|x, c| c * x * x) / binary.sum(|x, _| x * x);
    let in_eta = |coefficients: &[f64]| polynomial(binary.eta, coefficients);
    in_eta(&[0.0, 0.055974469826360077, 0.5809510763115132, -0.9606726679372312, 3.352411249771192])
        * (1.0 + spin * in_eta(&[-0.0030302335878845507, -2.0066110851351073, 7.7050567802399215]))
        / (1.0 + spin * in_eta(&[-0.6714403054720589, -1.4756929437702908, 7.304676214885011]))
}

/// The ringdown's frequency and damping frequency, times the binary's total mass.
pub(super) fn ringdown(binary: &Binary) -> [f64; 2] {
    let (spin, mass) = (final_spin(binary), 1.0 - radiated_energy(binary));
    RINGDOWN.each_ref().map(|spline| spline.value(spin) / mass)
}

/// A natural cubic spline.
struct Spline {
    knots: Vec<(f64, f64)>,
    /// The second derivative at each knot.
    curvatures: Vec<f64>,
}

impl Spline {
    /// Solves the tridiagonal system by the Thomas algorithm.
    fn new(knots: Vec<(f64, f64)>) -> Self {
        let (mut curvatures, mut upper) = (vec![0.0; knots.len()], vec![0.0; knots.len()]);
        for i in 1..knots.len() - 1 {
            let [(x0, y0), (x1, y1), (x2, y2)] = [knots[i - 1], knots[i], knots[i + 1]];
            let (before, after) = (x1 - x0, x2 - x1);
            let pivot = 2.0 * (before + after) - before * upper[i - 1];
            upper[i] = after / pivot;
            curvatures[i] = (6.0 * ((y2 - y1) / after - (y1 - y0) / before) - before * curvatures[i - 1]) / pivot;
        }
        for i in (1..knots.len() - 1).rev() {
            curvatures[i] -= upper[i] * curvatures[i + 1];
        }
        Self { knots, curvatures }
    }

    fn value(&self, x: f64) -> f64 {
        let i = self.knots.partition_point(|knot| knot.0 < x).clamp(1, self.knots.len() - 1);
        let width = self.knots[i].0 - self.knots[i - 1].0;
        let share = |j: usize, t: f64| t * (self.knots[j].1 + (t * t - 1.0) * self.curvatures[j] * width * width / 6.0);
        share(i - 1, (self.knots[i].0 - x) / width) + share(i, (x - self.knots[i - 1].0) / width)
    }
}
