//! The Wilson Dslash of lattice QCD in `f64`, checked three ways, and a conjugate-gradient solve with it.

use std::collections::HashMap;
use std::f64::consts::TAU;

use anyhow::{Result, ensure};
use num_complex::Complex64;
use toroid_driver::Memory;
use toroid_driver::patterns::{Site, Sum, World};
use toroid_sim::cluster::Rank;
use toroid_spec::input::BadInput;

use super::lattice::{Block, Field, Hopping, SPINOR_BYTES};
use super::wilson::{self, Point, Spinor, add, dot};
use super::{Bytes, Job, longest_us};

/// The hopping parameter. The solver inverts `1 − κ² D_eo D_oe` on the even sites, through its normal equations.
pub const KAPPA: f64 = 0.1;
pub const TOLERANCE: f64 = 1e-6;
const MOST_ITERATIONS: usize = 100;
const MOST_SITES: usize = 1 << 20;
/// Far above rounding, and far below any wrong term.
const ROUNDING: f64 = 1e-12;
const EVEN: usize = 0;
const ODD: usize = 1;

#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The largest difference from one process at any site, over the largest value, on a random gauge field.
    pub max_error: f64,
    /// The same against the formula for a plane wave on unit links.
    pub plane_wave_error: f64,
    /// One application to the sites of one parity, and the part of it in which the slowest rank waits for halos.
    pub dslash_us: f64,
    pub communication_us: f64,
    pub iterations: usize,
    pub iteration_us: f64,
    /// `|b − M x| / |b|`, as one process finds it.
    pub residual: f64,
    pub bytes: Bytes,
}

/// What one rank has computed. Fields are by parity.
struct Share {
    of_wave: [Field; 2],
    of_random: [Field; 2],
    solution: Field,
    iterations: usize,
    /// Both applications to the random field, the waiting in them, and the solver's iterations.
    times_ps: [u64; 3],
}

fn momentum(lattice: Point) -> [f64; 4] {
    std::array::from_fn(|mu| TAU * (mu % 2 + 1) as f64 / lattice[mu] as f64)
}

fn wave(lattice: Point, point: Point) -> Spinor {
    let phase: f64 = momentum(lattice).iter().zip(point).map(|(p, x)| p * x as f64).sum();
    add(&wilson::ZERO, Complex64::cis(phase), &wilson::random_spinor(0, [0; 4]))
}

fn combine(a: &Field, factor: f64, b: &Field) -> Field {
    a.iter().zip(b).map(|(a, b)| add(a, factor, b)).collect()
}

/// Returns the solution, the iterations and their time.
fn solve(
    job: &Job,
    rank: &Rank,
    hopping: &mut Hopping,
    sum: &mut Sum,
    source: &Field,
) -> Result<(Field, usize, u64)> {
    // A kernel that goes through this many fields. The sum of squares is part of it.
    let kernel = |fields: u64| rank.compute(Memory::Gpu, fields * source.len() as u64 * SPINOR_BYTES);
    let mut norm = |field: &Field| sum.run(field.iter().map(|spinor| dot(spinor, spinor)).sum());
    let mut matrix = |adjoint, field: &Field| {
        let odd = hopping.apply(ODD, adjoint, field)?;
        let result = combine(field, -KAPPA * KAPPA, &hopping.apply(EVEN, adjoint, &odd)?);
        kernel(3);
        anyhow::Ok(result)
    };
    let (mut solution, mut residue) = (vec![wilson::ZERO; source.len()], matrix(true, source)?);
    let (mut direction, first) = (residue.clone(), norm(&residue)?);
    let (mut left, mut iterations, start_ps) = (first, 0, rank.now_ps());
    while left > first * TOLERANCE * TOLERANCE {
        ensure!(iterations < MOST_ITERATIONS, "the solver does not converge");
        let half_way = matrix(false, &direction)?;
        let length = left / norm(&half_way)?;
        (solution, residue) =
            (combine(&solution, length, &direction), combine(&residue, -length, &matrix(true, &half_way)?));
        kernel(6);
        let before = std::mem::replace(&mut left, norm(&residue)?);
        direction = combine(&residue, left / before, &direction);
        kernel(3);
        iterations += 1;
        job.step(rank);
    }
    Ok((solution, iterations, rank.now_ps() - start_ps))
}

fn program(job: &Job, rank: &Rank, world: &World, lattice: Point) -> Result<Share> {
    let (grid, seed) = (job.setting.torus, job.setting.seed);
    let block = Block::new(lattice, grid, world.rank());
    let (mut hopping, mut sum) = (Hopping::new(rank, world, grid, block)?, Sum::new(world)?);
    let field = |parity, value: &dyn Fn(Point) -> Spinor| {
        block.sites(parity).map(|site| value(block.global(site))).collect::<Field>()
    };
    let both = |hopping: &mut Hopping, value: &dyn Fn(Point) -> Spinor| {
        anyhow::Ok([
            hopping.apply(EVEN, false, &field(ODD, value))?,
            hopping.apply(ODD, false, &field(EVEN, value))?,
        ])
    };
    hopping.set_links(|_, _| wilson::UNIT);
    let of_wave = both(&mut hopping, &|point| wave(lattice, point))?;

    let random = |point| wilson::random_spinor(seed, point);
    hopping.set_links(|point, mu| wilson::random_link(seed, point, mu));
    rank.barrier();
    let (start_ps, waited_ps) = (rank.now_ps(), hopping.waited_ps);
    let of_random = both(&mut hopping, &random)?;
    let (dslash_ps, waited_ps) = (rank.now_ps() - start_ps, hopping.waited_ps - waited_ps);

    let (solution, iterations, solver_ps) = solve(job, rank, &mut hopping, &mut sum, &field(EVEN, &random))?;
    rank.finish()?;
    Ok(Share { of_wave, of_random, solution, iterations, times_ps: [dslash_ps, waited_ps, solver_ps] })
}

/// The largest distance between the two of a pair, over the largest second one.
fn error(pairs: impl Iterator<Item = (Spinor, Spinor)>) -> f64 {
    let squares = pairs.map(|(found, expected)| {
        [add(&found, -1.0, &expected), expected].map(|spinor| dot(&spinor, &spinor))
    });
    let [apart, size] = squares.fold([0.0; 2], |most, new| {
        [0, 1].map(|part| std::cmp::max_by(most[part], new[part].abs(), f64::total_cmp))
    });
    (apart / size).sqrt()
}

/// Fails unless both results are right to rounding, and the solution solves the system.
pub fn run(job: &Job, lattice: Point) -> Result<Outcome> {
    let (grid, seed, own) = (job.setting.torus, job.setting.seed, job.clone());
    let divides = (0..4)
        .all(|mu| lattice[mu] > 0 && lattice[mu].is_multiple_of(2 * grid.rings().get(mu).unwrap_or(&1)));
    if !divides || lattice.into_iter().fold(1, usize::saturating_mul) > MOST_SITES {
        return Err(BadInput(format!(
            "`--lattice` is {lattice:?}, but must give each rank of {grid} an even number of sites each way, and have at most {MOST_SITES}"
        )).into());
    }
    let (shares, bytes) = job.run(move |rank, world| program(&own, rank, world, lattice))?;

    let whole = |part: fn(&Share) -> &[Field]| -> HashMap<Point, Spinor> {
        let placed = |(rank, share)| {
            let block = Block::new(lattice, grid, rank);
            part(share).iter().zip(0..).flat_map(move |(field, parity)| {
                block.sites(parity).map(move |site| block.global(site)).zip(field.clone())
            })
        };
        shares.iter().enumerate().flat_map(placed).collect()
    };
    let (links, random) =
        (|point, mu| wilson::random_link(seed, point, mu), |point| wilson::random_spinor(seed, point));
    let max_error = error(
        whole(|share| &share.of_random)
            .into_iter()
            .map(|(point, found)| (found, wilson::hop(lattice, links, random, point))),
    );
    let of_wave = whole(|share| &share.of_wave).into_iter();
    let plane_wave_error = error(
        of_wave.map(|(point, found)| (found, wilson::hop_of_wave(momentum(lattice), &wave(lattice, point)))),
    );

    let (solution, all) =
        (whole(|share| std::slice::from_ref(&share.solution)), Block::new(lattice, "1x1x1".parse()?, 0));
    let odd: HashMap<_, _> = all
        .sites(ODD)
        .map(|point| (point, wilson::hop(lattice, links, |point| solution[&point], point)))
        .collect();
    let squares = all.sites(EVEN).map(|point| {
        let image =
            add(&solution[&point], -KAPPA * KAPPA, &wilson::hop(lattice, links, |point| odd[&point], point));
        [add(&random(point), -1.0, &image), random(point)].map(|spinor| dot(&spinor, &spinor))
    });
    let [left, first] = squares.fold([0.0; 2], |sums, new| [sums[0] + new[0], sums[1] + new[1]]);
    let (residual, iterations) = ((left / first).sqrt(), shares[0].iterations);
    ensure!(
        max_error < ROUNDING && plane_wave_error < ROUNDING && residual < 10.0 * TOLERANCE,
        "the results are wrong: errors of {max_error:e} and {plane_wave_error:e}, and a residual of {residual:e}"
    );
    let time_us = |time: usize, count| longest_us(shares.iter().map(|share| share.times_ps[time]), count);
    let (dslash_us, communication_us, iteration_us) = (time_us(0, 2), time_us(1, 2), time_us(2, iterations));
    Ok(Outcome {
        max_error,
        plane_wave_error,
        dslash_us,
        communication_us,
        iterations,
        iteration_us,
        residual,
        bytes,
    })
}
