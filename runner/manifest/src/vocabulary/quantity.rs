//! Kubernetes' quantities: `250m`, `512Mi`, `1e3`.

use std::{cmp::Ordering, fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const NANOS_PER_UNIT: i128 = 1_000_000_000;
const NANOS_PER_MILLI: i128 = 1_000_000;
/// Larger amounts are capped to this, as in Kubernetes.
const NANOS_MAX: i128 = i64::MAX as i128 * NANOS_PER_UNIT;
/// From 10^-9 up, each 1,000 times the last.
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/// From 1 up, each 1,024 times the last.
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// An amount in Kubernetes' notation, exact to 10^-9, or `unlimited`.
///
/// It is shown in Kubernetes' canonical form, and compares by value.
///
/// ```
/// let half: runner_manifest::Quantity = "0.5Gi".parse()?;
/// assert_eq!((half.to_string().as_str(), half.units()), ("512Mi", 512 << 20));
/// # Ok::<(), runner_manifest::InvalidQuantity>(())
/// ```
#[derive(Clone, Copy, Default)]
pub struct Quantity {
    nanos: i128,
    notation: Notation,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Notation {
    #[default]
    Decimal,
    Binary,
    Exponent,
}

impl Quantity {
    /// No bound. Only fuel may be unlimited.
    pub const UNLIMITED: Self = Self { nanos: i128::MAX, notation: Notation::Decimal };

    /// A count, shown as `10T`.
    pub const fn from_units(units: u64) -> Self {
        Self { nanos: units as i128 * NANOS_PER_UNIT, notation: Notation::Decimal }
    }

    /// Thousandths, shown as `250m`.
    pub const fn from_millis(millis: u64) -> Self {
        Self { nanos: millis as i128 * NANOS_PER_MILLI, notation: Notation::Decimal }
    }

    /// Bytes, shown as `512Mi`, or as `100M` where that is shorter.
    pub fn from_bytes(bytes: u64) -> Self {
        let decimal = Self::from_units(bytes);
        let binary = Self { notation: Notation::Binary, ..decimal };
        if binary.scaled().0 <= decimal.scaled().0 { binary } else { decimal }
    }

    /// The whole units, rounded up and held within `u64`.
    pub fn units(self) -> u64 {
        self.div_ceil(Self::from_units(1))
    }

    /// The thousandths, rounded up and held within `u64`.
    pub fn millis(self) -> u64 {
        self.div_ceil(Self::from_millis(1))
    }

    /// The whole units, or `None` for `unlimited`.
    pub fn limit(self) -> Option<u64> {
        (self != Self::UNLIMITED).then(|| self.units())
    }

    /// Whether the amount is exactly zero.
    pub fn is_zero(self) -> bool {
        self.nanos == 0
    }

    /// Whether the amount is below zero.
    pub fn is_negative(self) -> bool {
        self.nanos < 0
    }

    /// Whether the amount has no fraction.
    pub fn is_whole(self) -> bool {
        self.nanos % NANOS_PER_UNIT == 0
    }

    /// The amount as Kubernetes stores a request or limit.
    pub(crate) fn round_up_to_millis(self) -> Self {
        let short_by = (-self.nanos).rem_euclid(NANOS_PER_MILLI);
        Self { nanos: self.nanos.saturating_add(short_by), ..self }
    }

    /// How many `unit`s cover this amount.
    pub(crate) fn div_ceil(self, unit: Self) -> u64 {
        let count = self.nanos.max(0).unsigned_abs().div_ceil(unit.nanos.max(1).unsigned_abs());
        u64::try_from(count).unwrap_or(u64::MAX)
    }

    /// The smallest whole number that states the amount, and the place of its suffix.
    fn scaled(self) -> (i128, usize, bool) {
        let binary = self.notation == Notation::Binary
            && self.is_whole()
            && self.nanos.abs() >= 1024 * NANOS_PER_UNIT;
        let (mut number, base, steps) = match binary {
            true => (self.nanos / NANOS_PER_UNIT, 1024, BINARY_SUFFIXES.len()),
            false => (self.nanos, 1000, DECIMAL_SUFFIXES.len()),
        };
        let mut step = 0;
        while number % base == 0 && step + 1 < steps {
            number /= base;
            step += 1;
        }
        (number, step, binary)
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
    }
}

impl Eq for Quantity {}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.nanos.cmp(&other.nanos)
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const EXPONENTS: [&str; 10] =
            ["e-9", "e-6", "e-3", "", "e3", "e6", "e9", "e12", "e15", "e18"];
        if *self == Self::UNLIMITED {
            return f.pad("unlimited");
        }
        let (number, step, binary) = self.scaled();
        let suffix = match self.notation {
            _ if number == 0 => "",
            _ if binary => BINARY_SUFFIXES[step],
            Notation::Exponent => EXPONENTS[step],
            Notation::Decimal | Notation::Binary => DECIMAL_SUFFIXES[step],
        };
        f.pad(&format!("{number}{suffix}"))
    }
}

impl fmt::Debug for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Text that is not a [`Quantity`]. Its message says what to write instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a quantity: {hint}", hint = self.hint())]
pub struct InvalidQuantity(pub String);

impl InvalidQuantity {
    /// What to write instead where CPUs are meant, for which the usual advice on sizes is wrong.
    pub const CPU_HINT: &str = "write a number of CPUs, such as `2` or `500m`";

    /// What to write instead.
    pub fn hint(&self) -> String {
        let (number, suffix) = split_number(self.0.trim());
        let suffix = suffix.trim().to_ascii_uppercase();
        let prefix = suffix.trim_end_matches('B').trim_end_matches('I');
        match prefix {
            _ if number.parse::<f64>().is_err() => {}
            "" => return format!("write `{number}`"),
            "K" => return format!("write `{number}Ki` or `{number}k`"),
            "M" | "G" | "T" | "P" | "E" => {
                return format!("write `{number}{prefix}i` or `{number}{prefix}`");
            }
            _ => {}
        }
        "write a number with an optional suffix, such as `2`, `250m`, `512Mi` or `10G`".into()
    }
}

fn split_number(text: &str) -> (&str, &str) {
    let is_numeric = |(at, c): &(usize, char)| {
        c.is_ascii_digit() || *c == '.' || (*at == 0 && matches!(c, '+' | '-'))
    };
    text.split_at(text.char_indices().take_while(is_numeric).count())
}

/// A suffix's notation, power of ten (counted from nanos) and power of 1,024.
fn parse_suffix(suffix: &str) -> Option<(Notation, i64, u32)> {
    if let Some((step, _)) = (0..).zip(DECIMAL_SUFFIXES).find(|(_, it)| *it == suffix) {
        return Some((Notation::Decimal, 3 * step, 0));
    }
    if let Some((step, _)) = (0..).zip(BINARY_SUFFIXES).find(|(_, it)| *it == suffix) {
        return Some((Notation::Binary, 9, step));
    }
    let exponent: i32 = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
    Some((Notation::Exponent, i64::from(exponent) + 9, 0))
}

/// `digits` × 10^`exponent` × 1024^`binary_steps`, rounded up and capped.
fn magnitude(digits: impl Iterator<Item = u8>, mut exponent: i64, binary_steps: u32) -> i128 {
    // Decimal long multiplication keeps any number of digits exact.
    let mut reversed: Vec<u8> = digits.map(|digit| digit - b'0').collect();
    reversed.reverse();
    reversed.extend([0; 19]);
    let (mut carry, mut nanos, mut has_fraction) = (0_i128, 0_i128, false);
    for digit in reversed {
        carry += i128::from(digit) << (10 * binary_steps);
        let digit = carry % 10;
        carry /= 10;
        if exponent < 0 {
            has_fraction |= digit != 0;
        } else {
            let weight = 10_i128.saturating_pow(u32::try_from(exponent).unwrap_or(u32::MAX));
            nanos = nanos.saturating_add(digit.saturating_mul(weight));
        }
        exponent += 1;
    }
    nanos.saturating_add(has_fraction.into()).min(NANOS_MAX)
}

impl FromStr for Quantity {
    type Err = InvalidQuantity;

    fn from_str(text: &str) -> Result<Self, InvalidQuantity> {
        if text == "unlimited" {
            return Ok(Self::UNLIMITED);
        }
        let invalid = || InvalidQuantity(text.chars().take(64).collect());
        let (number, suffix) = split_number(text.trim());
        let unsigned = number.trim_start_matches(['+', '-']);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        if fraction.contains('.') || (whole.is_empty() && fraction.is_empty()) {
            return Err(invalid());
        }
        let (notation, exponent, binary_steps) = parse_suffix(suffix).ok_or_else(invalid)?;
        let exponent = exponent - i64::try_from(fraction.len()).map_err(|_| invalid())?;
        let nanos = magnitude(whole.bytes().chain(fraction.bytes()), exponent, binary_steps);
        Ok(Self { nanos: if number.starts_with('-') { -nanos } else { nanos }, notation })
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            deserializer.deserialize_any(QuantityVisitor)
        } else {
            deserializer.deserialize_str(QuantityVisitor)
        }
    }
}

struct QuantityVisitor;

impl de::Visitor<'_> for QuantityVisitor {
    type Value = Quantity;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a quantity such as 250m or 512Mi")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_unit<E: de::Error>(self) -> Result<Quantity, E> {
        Ok(Quantity::default())
    }
}

#[cfg(test)]
impl schemars::JsonSchema for Quantity {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({
            "description": "An amount such as 2, 250m, 512Mi or 10G. Fuel may be `unlimited`.",
            "type": ["string", "number"],
            "pattern": r"^(unlimited|[+-]?(\d+\.?\d*|\.\d+)([numkMGTPE]|[KMGTPE]i|[eE][+-]?\d+)?)$",
        })
    }
}
