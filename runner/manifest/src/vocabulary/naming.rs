//! Generated names and uids.

use std::fmt::Write;

/// Kubernetes' alphabet for generated names, which spells no words.
const ALPHABET: &[u8; 27] = b"bcdfghjklmnpqrstvwxz2456789";
const BASE: u64 = ALPHABET.len() as u64;
const SUFFIX_LEN: usize = 5;
/// The suffixes of five letters.
const SUFFIX_COUNT: u64 = BASE.pow(5);
/// The shuffle treats a suffix as two numbers, of three letters and of two.
const HALVES: [u64; 2] = [BASE.pow(3), BASE.pow(2)];
const SHUFFLE_ROUNDS: usize = 4;
const NAME_LEN_MAX: usize = 63;

/// The name of a job's pod: `JOB-xxxxx` or `JOB-INDEX-xxxxx`, with JOB cut to fit 63 characters.
///
/// The suffix looks random, but for one `seed` no two `sequence` numbers share it, and
/// [`parse_pod_name`] gets the number back. Past 27^5 pods it grows longer.
pub fn pod_name(job_name: &str, index: Option<u32>, sequence: u64, seed: u64) -> String {
    let mut name = String::with_capacity(job_name.len() + 18);
    name.push_str(job_name);
    if let Some(index) = index {
        let _infallible = write!(name, "-{index}");
    }
    name.push('-');
    push_digits(&mut name, shuffle(sequence % SUFFIX_COUNT, seed), SUFFIX_LEN);
    push_digits(&mut name, sequence / SUFFIX_COUNT, 0);
    if name.len() > NAME_LEN_MAX {
        let kept = job_name.floor_char_boundary(NAME_LEN_MAX - (name.len() - job_name.len()));
        // A dot before the dash would not be a valid name.
        name.replace_range(job_name[..kept].trim_end_matches('.').len()..job_name.len(), "");
    }
    name
}

/// The index and sequence number that [`pod_name`] made `name` from, if it is a name of this job.
pub fn parse_pod_name(
    job_name: &str,
    indexed: bool,
    name: &str,
    seed: u64,
) -> Option<(Option<u32>, u64)> {
    let (stem, suffix) = name.rsplit_once('-')?;
    let (low, high) = suffix.split_at_checked(SUFFIX_LEN)?;
    let sequence = (parse_digits(high)?.checked_mul(SUFFIX_COUNT)?)
        .checked_add(unshuffle(parse_digits(low)?, seed))?;
    let index = if indexed { Some(stem.rsplit_once('-')?.1.parse().ok()?) } else { None };
    (pod_name(job_name, index, sequence, seed) == name).then_some((index, sequence))
}

/// `prefix`, cut to fit 63 characters, and five letters from `random`.
pub fn generated_name(prefix: &str, random: u64) -> String {
    let mut name = prefix[..prefix.floor_char_boundary(NAME_LEN_MAX - SUFFIX_LEN)].to_owned();
    push_digits(&mut name, random % SUFFIX_COUNT, SUFFIX_LEN);
    name
}

/// A uid in the usual form of five groups of hex digits.
pub fn format_uid(uid: u128) -> String {
    let mut text = format!("{uid:032x}");
    for at in [20, 16, 12, 8] {
        text.insert(at, '-');
    }
    text
}

/// The inverse of [`format_uid`].
pub fn parse_uid(text: &str) -> Option<u128> {
    u128::from_str_radix(&text.replace('-', ""), 16).ok()
}

/// Appends `number`, lowest digit first, in at least `len_min` letters.
fn push_digits(name: &mut String, mut number: u64, len_min: usize) {
    let end_min = name.len() + len_min;
    while number > 0 || name.len() < end_min {
        name.push(ALPHABET[usize::try_from(number % BASE).unwrap_or_default()].into());
        number /= BASE;
    }
}

fn parse_digits(letters: &str) -> Option<u64> {
    letters.bytes().rev().try_fold(0_u64, |number, letter| {
        let digit = ALPHABET.iter().position(|&it| it == letter)?;
        number.checked_mul(BASE)?.checked_add(digit as u64)
    })
}

/// A Feistel network: each round adds a hash of one half to the other, which can be undone.
fn shuffle(number: u64, seed: u64) -> u64 {
    let mut halves = [number % HALVES[0], number / HALVES[0]];
    for round in 0..SHUFFLE_ROUNDS {
        let side = round % 2;
        halves[side] = (halves[side] + round_key(halves, round, seed)) % HALVES[side];
    }
    halves[1] * HALVES[0] + halves[0]
}

fn unshuffle(number: u64, seed: u64) -> u64 {
    let mut halves = [number % HALVES[0], number / HALVES[0]];
    for round in (0..SHUFFLE_ROUNDS).rev() {
        let side = round % 2;
        halves[side] =
            (halves[side] + HALVES[side] - round_key(halves, round, seed)) % HALVES[side];
    }
    halves[1] * HALVES[0] + halves[0]
}

fn round_key(halves: [u64; 2], round: usize, seed: u64) -> u64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let input = halves[1 - round % 2] << 8 | round as u64;
    let mixed = (seed.wrapping_mul(GOLDEN_RATIO) ^ input).wrapping_mul(GOLDEN_RATIO);
    ((mixed ^ mixed >> 32).wrapping_mul(GOLDEN_RATIO) >> 32) % HALVES[round % 2]
}
