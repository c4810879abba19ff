//! Timing on a noisy machine: sides take turns, and the median round counts.

use std::hint::black_box;
use std::time::Instant;

use anyhow::Result;

pub const ROUNDS: usize = 9;

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples.get(samples.len() / 2).copied().unwrap_or(f64::NAN)
}

/// The median of what `round` measures for each side.
pub async fn in_turns<S, const N: usize>(
    sides: &[S; N],
    round: impl AsyncFn(&S) -> Result<f64>,
) -> Result<[f64; N]> {
    Ok(rounds(sides, round).await?.map(median))
}

pub async fn rounds<S, T, const N: usize>(
    sides: &[S; N],
    round: impl AsyncFn(&S) -> Result<T>,
) -> Result<[Vec<T>; N]> {
    let mut samples = [const { Vec::new() }; N];
    for _ in 0..ROUNDS {
        for (side, samples) in sides.iter().zip(&mut samples) {
            samples.push(round(side).await?);
        }
    }
    Ok(samples)
}

/// Microseconds for each input.
pub fn each<I, O>(inputs: &[I], mut work: impl FnMut(&I) -> O) -> f64 {
    let started = Instant::now();
    for input in inputs {
        black_box(work(black_box(input)));
    }
    micros_since(started) / inputs.len() as f64
}

pub fn micros_since(started: Instant) -> f64 {
    started.elapsed().as_secs_f64() * 1e6
}

pub fn heading(first: &str, second: &str) {
    println!("\n| Work | {first} | {second} | Ratio |\n|---|---|---|---|");
}

/// Prints two timings and the second over the first.
pub fn row(work: &str, [first, second]: [f64; 2]) {
    println!("| {work} | {} | {} | {:.2} |", shown(first), shown(second), second / first);
}

pub fn shown(micros: f64) -> String {
    let (time, unit) = match micros {
        1e6.. => (micros / 1e6, "s"),
        1e3.. => (micros / 1e3, "ms"),
        _ => (micros, "µs"),
    };
    format!("{time:.*} {unit}", if time < 10.0 { 2 } else { 0 })
}
