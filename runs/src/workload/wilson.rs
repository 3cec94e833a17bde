//! Spinors, SU(3) links and the Wilson hopping term, for one process.
//!
//! `D ψ(x) = Σ_μ (1 − γ_μ) U_μ(x) ψ(x + μ) + (1 + γ_μ) U_μ(x − μ)† ψ(x − μ)`, on a periodic lattice.

use std::array::from_fn;

use num_complex::Complex64;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub type Point = [usize; 4];
pub type Colours = [Complex64; 3];
pub type Link = [Colours; 3];
pub type Spinor = [Colours; 4];
/// The upper two spins of `(1 ± γ) ψ`, from which the lower two follow.
pub type HalfSpinor = [Colours; 2];

const ONE: Complex64 = Complex64::ONE;
const I: Complex64 = Complex64::I;
const MINUS: Complex64 = Complex64::new(-1.0, 0.0);
const MINUS_I: Complex64 = Complex64::new(0.0, -1.0);
pub const ZERO: Spinor = [[Complex64::ZERO; 3]; 4];
pub const UNIT: Link = [
    [ONE, Complex64::ZERO, Complex64::ZERO],
    [Complex64::ZERO, ONE, Complex64::ZERO],
    [Complex64::ZERO, Complex64::ZERO, ONE],
];

/// A chiral basis. Each row of each matrix has one entry: its column and its value.
const GAMMA: [[(usize, Complex64); 4]; 4] = [
    [(3, I), (2, I), (1, MINUS_I), (0, MINUS_I)],
    [(3, MINUS), (2, ONE), (1, ONE), (0, MINUS)],
    [(2, I), (3, MINUS_I), (0, MINUS_I), (1, I)],
    [(2, ONE), (3, ONE), (0, ONE), (1, ONE)],
];

/// `a + factor * b`.
pub fn add<const N: usize>(
    a: &[Colours; N],
    factor: impl Into<Complex64> + Copy,
    b: &[Colours; N],
) -> [Colours; N] {
    from_fn(|spin| from_fn(|colour| a[spin][colour] + factor.into() * b[spin][colour]))
}

/// The real part of the scalar product.
pub fn dot(a: &Spinor, b: &Spinor) -> f64 {
    a.as_flattened().iter().zip(b.as_flattened()).map(|(a, b)| (a.conj() * b).re).sum()
}

fn gamma(mu: usize, spinor: &Spinor) -> Spinor {
    GAMMA[mu].map(|(column, value)| spinor[column].map(|colour| value * colour))
}

/// The upper half of `(1 + sign γ_μ) ψ`.
pub fn project(mu: usize, sign: f64, spinor: &Spinor) -> HalfSpinor {
    from_fn(|spin| {
        from_fn(|colour| spinor[spin][colour] + sign * GAMMA[mu][spin].1 * spinor[GAMMA[mu][spin].0][colour])
    })
}

/// `sign γ_μ` leaves a projected spinor as it is, which gives its lower half.
pub fn restore(mu: usize, sign: f64, half: &HalfSpinor) -> Spinor {
    from_fn(|spin| {
        if spin < 2 {
            half[spin]
        } else {
            half[GAMMA[mu][spin].0].map(|colour| sign * GAMMA[mu][spin].1 * colour)
        }
    })
}

pub fn transport<const N: usize>(link: &Link, adjoint: bool, spins: &[Colours; N]) -> [Colours; N] {
    let entry =
        |row: usize, column: usize| if adjoint { link[column][row].conj() } else { link[row][column] };
    spins.map(|colours| from_fn(|row| (0..3).map(|column| entry(row, column) * colours[column]).sum()))
}

/// Each point and each use has its own random numbers, so that any rank can make its own.
fn random_colours<const N: usize>(seed: u64, point: Point, usage: usize) -> [Colours; N] {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    random.set_stream(point.iter().fold(usage, |stream, coordinate| stream << 12 | coordinate) as u64);
    from_fn(|_| from_fn(|_| Complex64::new(random.gen_range(-1.0..1.0), random.gen_range(-1.0..1.0))))
}

pub fn random_spinor(seed: u64, point: Point) -> Spinor {
    random_colours(seed, point, 4)
}

/// Two random rows are made orthonormal, and the third is the conjugate of their cross product.
pub fn random_link(seed: u64, point: Point, mu: usize) -> Link {
    let unit =
        |row: Colours| row.map(|entry| entry / row.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt());
    let [first, second] = random_colours(seed, point, mu);
    let first = unit(first);
    let overlap: Complex64 = first.iter().zip(second).map(|(a, b)| a.conj() * b).sum();
    let second = unit(add(&[second], -overlap, &[first])[0]);
    [
        first,
        second,
        from_fn(|c| {
            (first[(c + 1) % 3] * second[(c + 2) % 3] - first[(c + 2) % 3] * second[(c + 1) % 3]).conj()
        }),
    ]
}

/// The next point in direction `mu`, or with `back` the one before.
pub fn step(lattice: Point, mut point: Point, mu: usize, back: bool) -> Point {
    point[mu] = (point[mu] + if back { lattice[mu] - 1 } else { 1 }) % lattice[mu];
    point
}

/// `D ψ` at one point, straight from the formula, with whole spinors.
pub fn hop(
    lattice: Point,
    links: impl Fn(Point, usize) -> Link,
    field: impl Fn(Point) -> Spinor,
    point: Point,
) -> Spinor {
    (0..4).fold(ZERO, |sum, mu| {
        let before = step(lattice, point, mu, true);
        let ahead = transport(&links(point, mu), false, &field(step(lattice, point, mu, false)));
        let behind = transport(&links(before, mu), true, &field(before));
        add(
            &add(&sum, 1.0, &add(&ahead, -1.0, &gamma(mu, &ahead))),
            1.0,
            &add(&behind, 1.0, &gamma(mu, &behind)),
        )
    })
}

/// `D` on the plane wave `exp(i p x) χ` with unit links gives `Σ_μ (2 cos p_μ − 2i γ_μ sin p_μ)` times that wave.
pub fn hop_of_wave(momentum: [f64; 4], wave: &Spinor) -> Spinor {
    (0..4).fold(ZERO, |sum, mu| {
        add(&add(&sum, 2.0 * momentum[mu].cos(), wave), 2.0 * MINUS_I * momentum[mu].sin(), &gamma(mu, wave))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn distance(a: &Spinor, b: &Spinor) -> f64 {
        dot(&add(a, -1.0, b), &add(a, -1.0, b)).sqrt()
    }

    #[test]
    fn the_gamma_matrices_anticommute_and_are_hermitian() {
        let [a, b] = [1, 2].map(|seed| random_spinor(seed, [0; 4]));
        for (mu, nu) in (0..16).map(|pair| (pair / 4, pair % 4)) {
            let both = add(&gamma(mu, &gamma(nu, &a)), 1.0, &gamma(nu, &gamma(mu, &a)));
            assert!(distance(&both, &add(&ZERO, if mu == nu { 2.0 } else { 0.0 }, &a)) < 1e-14);
            assert!((dot(&a, &gamma(mu, &b)) - dot(&gamma(mu, &a), &b)).abs() < 1e-14);
        }
    }

    #[test]
    fn random_links_are_unitary() {
        let (link, spinor) = (random_link(1, [1, 2, 3, 4], 2), random_spinor(1, [0; 4]));
        assert!(distance(&transport(&link, true, &transport(&link, false, &spinor)), &spinor) < 1e-14);
        assert!(distance(&transport(&link, false, &spinor), &spinor) > 0.1);
    }
}
