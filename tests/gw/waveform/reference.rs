//! The waveforms' formulas in f64, term by term, with slopes from finite differences.

use std::f64::consts::PI;
use std::sync::LazyLock;

use clathra::gw::{Approximant, Template};
use clathra::num_complex::Complex64;

type Curve = Box<dyn Fn(f64) -> f64>;

const FITS: &str = include_str!("../../../src/gw/waveform/phenom_d/tables/phenomd.tsv");
const RINGDOWN: &str = include_str!("../../../src/gw/waveform/phenom_d/tables/ringdown.tsv");

/// The strain at each bin.
pub fn waveform(template: &Template, delta_f: f64, f_low: f64) -> impl Fn(usize) -> Complex64 + use<> {
    let (approximant, total) = (template.approximant, template.mass1 + template.mass2);
    let (x1, x2, mass) = (template.mass1 / total, template.mass2 / total, total * 4.925490947641267e-6);
    let bodies = Bodies { eta: x1 * x2, each: [(x1, template.spin1z, x1 - x2), (x2, template.spin2z, x2 - x1)] };
    let (low, isco) = (f_low / delta_f, (6f64.powf(-1.5) / (PI * mass * delta_f)).floor());
    let band = match approximant {
        Approximant::SpaTmplt => low.floor()..isco,
        Approximant::TaylorF2 => low.ceil()..isco + 1.0,
        _ => low.floor()..(0.2 / (mass * delta_f)).floor(),
    };
    let (amplitude, phase): (Curve, Curve) = match approximant {
        Approximant::ImrPhenomD => bodies.phenom_d(mass * f_low),
        _ => (Box::new(|_| -1.0), Box::new(move |u| bodies.psi(u, true))),
    };
    let distance = 3.085677581491367e22 / 299792458.0;
    let factor = (5.0 * bodies.eta / 24.0 * mass.powf(5.0 / 3.0) / PI.powf(4.0 / 3.0)).sqrt() / distance;
    let delay = if approximant == Approximant::SpaTmplt { delta_f } else { 0.0 };
    move |k| {
        if !band.contains(&(k as f64)) {
            return Complex64::ZERO;
        }
        let f = k as f64 * delta_f;
        Complex64::from_polar(factor * (f + delay).powf(-7.0 / 6.0) * amplitude(mass * f), -phase(mass * f))
    }
}

#[derive(Clone, Copy)]
struct Bodies {
    eta: f64,
    /// The mass fraction, the spin, and the mass fraction less the other's.
    each: [(f64, f64, f64); 2],
}

impl Bodies {
    fn sum(self, term: impl Fn(f64, f64, f64) -> f64) -> f64 {
        self.each.iter().map(|&(x, c, d)| term(x, c, d)).sum()
    }

    #[rustfmt::skip]
    fn psi(self, u: f64, has_spin_spin: bool) -> f64 {
        let (v, e, e2, cc) = ((PI * u).cbrt(), self.eta, self.eta * self.eta, self.each[0].1 * self.each[1].1);
        let p2 = 3715. / 756. + 55. / 9. * e;
        let p3 = -16. * PI + self.sum(|x, c, _| c * x * (25. + 38. / 3. * x));
        let p4 = 15293365. / 508032. + 27145. / 504. * e + 3085. / 72. * e2 - 395. / 4. * e * cc
            - 405. / 8. * self.sum(|x, c, _| c * c * x * x);
        let p5 = PI * (38645. / 756. - 65. / 9. * e) - self.sum(|x, c, _| {
            c * x * (13915. / 84. + 12490. / 81. * x + 200. / 9. * x * x - 170. / 9. * x * x * x)
        });
        let ss = (32675. / 112. + 5575. / 18. * e) * e * cc
            + self.sum(|x, c, _| c * c * x * x * (-1645. / 32. + 1595. / 4. * x - 3065. / 36. * x * x));
        let p6 = 11583231236531. / 4694215680. - 640. / 3. * PI * PI - 6848. / 21. * 0.5772156649015329
            + (2255. / 12. * PI * PI - 15737765635. / 3048192.) * e + 76055. / 1728. * e2 - 127825. / 1296. * e * e2
            + PI * self.sum(|x, c, _| c * x * (1490. / 3. + 260. * x)) + if has_spin_spin { ss } else { 0. };
        let p7 = PI * (77096675. / 254016. + 378515. / 1512. * e - 74045. / 756. * e2) + self.sum(|x, c, _| {
            c * x * (-170978035. / 48384. + 2876425. / 672. * e + 4735. / 144. * e2
                + x * (-7189233785. / 1524096. + 458555. / 3024. * e - 5345. / 72. * e2))
        });
        let logs = 3. * p5 * v.powi(5) * v.ln() - 6848. / 21. * v.powi(6) * (4. * v).ln();
        3. / (128. * e * v.powi(5)) * (series(v, &[1., 0., p2, p3, p4, p5, p6, p7]) + logs) - PI / 4.
    }

    #[rustfmt::skip]
    fn inspiral_amplitude(self, u: f64) -> f64 {
        let (e, e2, cc) = (self.eta, self.eta * self.eta, self.each[0].1 * self.each[1].1);
        let a3 = self.sum(|_, c, d| c * (81. * (1. + d) - 44. * e)) / 48.;
        let a4 = -27312085. - 47401320. * e + 35371056. * e2 - 23877504. * e * cc
            + 10287648. * self.sum(|_, c, d| c * c * (2. * e - 1. - d));
        let a5 = 42840. * PI * (4. * e - 1.)
            + self.sum(|_, c, d| c * (285197. * (1. + d) - 4. * e * (91902. + 1579. * d) - 35632. * e2));
        let a6 = -1242641879927. + (6544617945468. - 256617123840. * PI * PI) * e - 1091613283152. * e2
            + 324322727232. * e * e2 + cc * (2117894131584. * e - 1121999510016. * e2) + self.sum(|_, c, d| {
                PI * c * (77611032576. * (1. + d) - 70100287488. * e) + c * c
                    * (751898325024. * (1. + d) - (2431245136320. + 927448486272. * d) * e + 989074969344. * e2)
            });
        let a2 = (1804. * e - 969.) / 672.;
        series((PI * u).cbrt(), &[1., 0., a2, a3, a4 / 8128512., a5 / 32256., a6 / 60085960704.])
    }

    #[rustfmt::skip]
    fn ringdown(self) -> [f64; 2] {
        let (e, s) = (self.eta, self.sum(|x, c, _| c * x * x));
        let t = s / (1. - 2. * e);
        let at_0 = [3.4641016151377544, -0.0850917821418767, 0.1014665242971878, -1.3546806617824356,
                    -0.8676969352555539];
        let in_eta = [-4.399247300629289, -5.837029316602263, -2.0967746996832157, 4.108962025369336,
                      2.064046835273906];
        let spin = s + series(e, &[0., series(s, &at_0), series(s, &in_eta), 9.397292189321194, -13.180949901606242]);
        let energy = e * series(e, &[0.055974469826360077, 0.5809510763115132, -0.9606726679372312, 3.352411249771192])
            * (1. + (-0.0030302335878845507 - 2.0066110851351073 * e + 7.7050567802399215 * e * e) * t)
            / (1. + (-0.6714403054720589 - 1.4756929437702908 * e + 7.304676214885011 * e * e) * t);
        [1, 2].map(|column| spline(column, spin) / (1. - energy))
    }

    fn fit(self, name: &str) -> f64 {
        let [(_, c1, d), (_, c2, _)] = self.each;
        let xi = (1. - 76. / 113. * self.eta) * (c1 + c2) / 2. + d * (c1 - c2) / 2. - 1.;
        let cells = |label: &str| FITS.lines().find_map(|line| line.strip_prefix(label)).unwrap().split_whitespace();
        let term = |(heading, value): (&str, &str)| {
            let [i, j] = [1, 2].map(|at| i32::from(heading.as_bytes()[at] - b'0'));
            value.parse::<f64>().unwrap() * self.eta.powi(i) * xi.powi(j)
        };
        cells("name").zip(cells(name)).map(term).sum()
    }

    fn fits<const N: usize>(self, name: &str) -> [f64; N] {
        std::array::from_fn(|i| self.fit(&format!("{name}{}", i + 1)))
    }

    /// The amplitude and the phase.
    fn phenom_d(self, u0: f64) -> (Curve, Curve) {
        let ([ring, damp], eta) = (self.ringdown(), self.eta);
        let (rho, [gamma1, gamma2, gamma3]) = (self.fits::<3>("rho"), self.fits("gamma"));
        let g = gamma3 * damp;
        let peak = (ring + g * ((1. - gamma2.powi(2)).max(0.).sqrt() - 1.) / gamma2).abs();
        let a1 = move |u: f64| self.inspiral_amplitude(u) + u.powf(7. / 3.) * series(u.cbrt(), &rho);
        let a3 = move |u: f64| gamma1 * g * (-gamma2 * (u - ring) / g).exp() / ((u - ring).powi(2) + g * g);

        // Newton's divided differences, in which a repeated node stands for a slope.
        let nodes = [0.014, 0.014, (0.014 + peak) / 2., peak, peak];
        let mut newton = [a1(0.014), a1(0.014), self.fit("v2"), a3(peak), a3(peak)];
        for (order, i) in (1..5).flat_map(|order| (order..5).rev().map(move |i| (order, i))) {
            newton[i] = match (order, i) {
                (1, 1) => slope(a1, 0.014),
                (1, 4) => slope(a3, peak),
                _ => (newton[i] - newton[i - 1]) / (nodes[i] - nodes[i - order]),
            };
        }
        let a2 = move |u: f64| (0..5).rfold(0., |sum, i| sum * (u - nodes[i]) + newton[i]);

        let ([s1, s2, s3, s4], [b1, b2, b3], a) = (self.fits("sigma"), self.fits("beta"), self.fits::<5>("alpha"));
        let q1 = move |u: f64| self.psi(u, false) + u * series(u.cbrt(), &[s1, 0.75 * s2, 0.6 * s3, 0.5 * s4]) / eta;
        let q2 = move |u: f64| (b1 * u + b2 * u.ln() - b3 / (3. * u.powi(3))) / eta;
        let q3 = move |u: f64| {
            (a[0] * u - a[1] / u + 4. / 3. * a[2] * u.powf(0.75) + a[3] * ((u - a[4] * ring) / damp).atan()) / eta
        };
        let q2 = continuing(q1, q2, 0.018);
        let p = pieces(q1, 0.018, q2, ring / 2., continuing(q2, q3, ring / 2.));
        let (origin, delay) = (p(u0), slope(q3, peak));
        (pieces(a1, 0.014, a2, peak, a3), Box::new(move |u| p(u) - origin - delay * (u - u0)))
    }
}

trait Function: Fn(f64) -> f64 + Copy + 'static {}
impl<F: Fn(f64) -> f64 + Copy + 'static> Function for F {}

fn series(x: f64, terms: &[f64]) -> f64 {
    terms.iter().zip(0..).map(|(term, power)| term * x.powi(power)).sum()
}

fn slope(f: impl Function, u: f64) -> f64 {
    let h = 1e-5;
    (8. * (f(u + h) - f(u - h)) - f(u + 2. * h) + f(u - 2. * h)) / (12. * h)
}

/// `next`, plus the line that makes it meet `last` in value and slope.
fn continuing(last: impl Function, next: impl Function, join: f64) -> impl Function {
    let (step, tilt) = (last(join) - next(join), slope(last, join) - slope(next, join));
    move |u| next(u) + step + tilt * (u - join)
}

fn pieces(first: impl Function, from: f64, second: impl Function, to: f64, third: impl Function) -> Curve {
    Box::new(move |u| match u {
        _ if u < from => first(u),
        _ if u < to => second(u),
        _ => third(u),
    })
}

/// The natural cubic spline through a column of the ringdown's table, from slopes that relaxation finds.
fn spline(column: usize, at: f64) -> f64 {
    static ROWS: LazyLock<Vec<Vec<f64>>> = LazyLock::new(|| {
        RINGDOWN.lines().skip(1).map(|line| line.split('\t').map(|cell| cell.parse().unwrap()).collect()).collect()
    });
    let (x, y): (Vec<f64>, Vec<f64>) = ROWS.iter().map(|row| (row[0], row[column])).unzip();
    let secant = |i: usize, j: usize| (y[j] - y[i]) / (x[j] - x[i]);
    let mut slopes = vec![0.; x.len()];
    for i in (0..x.len()).cycle().take(50 * x.len()) {
        let weights = [i.wrapping_sub(1), i + 1].into_iter().filter(|&j| j < x.len());
        let weights = weights.map(|j| (j, 1. / (x[j] - x[i]).abs()));
        slopes[i] = weights.clone().map(|(j, weight)| weight * (3. * secant(i, j) - slopes[j])).sum::<f64>()
            / weights.map(|(_, weight)| 2. * weight).sum::<f64>();
    }
    let i = x.iter().rposition(|&knot| knot <= at).unwrap();
    let (t, mean) = ((at - x[i]) / (x[i + 1] - x[i]), secant(i, i + 1));
    y[i] + (at - x[i]) * (mean + (1. - t) * ((1. - t) * (slopes[i] - mean) - t * (slopes[i + 1] - mean)))
}
