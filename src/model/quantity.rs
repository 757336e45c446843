//! Resource quantities such as `500m` and `1.5Gi`.

use std::str::FromStr;

use serde::{Deserialize, Deserializer};

use super::{Labels, labels, lenient};
use crate::text::Str;

pub const CPU: &str = "cpu";
pub const MEMORY: &str = "memory";
pub const PODS: &str = "pods";

/// An amount in billionths, rounded away from zero as Kubernetes does. It saturates instead of overflowing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Quantity(i128);

const UNIT: i128 = 1_000_000_000;
const LARGEST: i128 = i64::MAX as i128 * UNIT;
/// Few enough that a binary suffix cannot overflow the product.
const KEPT_DIGITS: u32 = 20;

#[derive(Debug, PartialEq, Eq)]
pub struct NotAQuantity;

impl FromStr for Quantity {
    type Err = NotAQuantity;

    fn from_str(text: &str) -> Result<Self, NotAQuantity> {
        let text = text.trim();
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned
            .find(|c: char| !c.is_ascii_digit() && c != '.')
            .unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if text.is_empty() || fraction.contains('.') {
            return Err(NotAQuantity);
        }
        let (shift, mut exponent) = scale(suffix).ok_or(NotAQuantity)?;
        exponent = exponent
            .saturating_add(9)
            .saturating_sub(fraction.len() as i64);
        let mut digits = 0_i128;
        let mut inexact = false;
        for digit in whole.bytes().chain(fraction.bytes()) {
            if digits < 10_i128.pow(KEPT_DIGITS - 1) {
                digits = digits * 10 + i128::from(digit - b'0');
            } else {
                inexact |= digit != b'0';
                exponent = exponent.saturating_add(1);
            }
        }
        let digits = (digits + i128::from(inexact)) << shift;
        let power = u32::try_from(exponent.unsigned_abs())
            .ok()
            .and_then(|power| 10_i128.checked_pow(power));
        let billionths = match power {
            _ if digits == 0 => 0,
            Some(power) if exponent >= 0 => digits.saturating_mul(power),
            Some(power) => (digits - 1) / power + 1,
            None if exponent >= 0 => LARGEST,
            None => 1,
        };
        Ok(Self(
            billionths.min(LARGEST) * if text.starts_with('-') { -1 } else { 1 },
        ))
    }
}

/// A suffix as powers of two and of ten.
fn scale(suffix: &str) -> Option<(u32, i64)> {
    let position = |names: &[&str]| names.iter().position(|name| *name == suffix);
    if let Some(step) = position(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
        return Some((0, step as i64 * 3 - 9));
    }
    if let Some(step) = position(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        return Some((step as u32 * 10 + 10, 0));
    }
    Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?))
}

impl Quantity {
    pub const fn of_thousandths(thousandths: i64) -> Self {
        Self(thousandths as i128 * (UNIT / 1000))
    }

    /// The reverse of [`Self::units`].
    pub fn of_units(resource: &str, units: i64) -> Self {
        if resource == CPU {
            Self::of_thousandths(units)
        } else {
            Self(i128::from(units) * UNIT)
        }
    }

    pub fn as_integer(self) -> Option<i64> {
        if self.0 % UNIT == 0 {
            i64::try_from(self.0 / UNIT).ok()
        } else {
            None
        }
    }

    pub fn as_float(self) -> f64 {
        self.0 as f64 / UNIT as f64
    }

    pub fn is_negative(self) -> bool {
        self.0 < 0
    }

    /// Whole once rounded up to thousandths, which is the API server's test.
    pub fn is_whole(self) -> bool {
        self.ceil(UNIT / 1000) % 1000 == 0
    }

    /// Whether it is more than `ratio` times `base`.
    pub fn exceeds_multiple(self, base: Self, ratio: Self) -> bool {
        let thousandths = |quantity: Self| quantity.ceil(UNIT / 1000);
        thousandths(self) * 1000 > thousandths(base).saturating_mul(thousandths(ratio))
    }

    /// As the scheduler counts it: millicores for cpu, whole units for the rest.
    pub fn units(self, resource: &str) -> i64 {
        let units = self.ceil(if resource == CPU { UNIT / 1000 } else { UNIT });
        i64::try_from(units.max(0)).unwrap_or(i64::MAX)
    }

    fn ceil(self, step: i128) -> i128 {
        // Division in 128 bits is slow, and nearly every amount fits in 64.
        match (u64::try_from(self.0), u64::try_from(step)) {
            (Ok(small), Ok(step)) => small.div_ceil(step).into(),
            _ => (self.0 + step - 1).div_euclid(step),
        }
    }
}

impl std::ops::Neg for Quantity {
    type Output = Self;
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl std::ops::Add for Quantity {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self((self.0 + other.0).clamp(-LARGEST, LARGEST))
    }
}

/// Writes scheduler units the way people do: `1500m`, `2`, `3.5Gi`.
pub fn amount(resource: &str, units: i64) -> String {
    if resource == CPU {
        return if units % 1000 == 0 {
            (units / 1000).to_string()
        } else {
            format!("{units}m")
        };
    }
    let in_bytes = is_in_bytes(resource);
    let suffixes = [(50, "Pi"), (40, "Ti"), (30, "Gi"), (20, "Mi"), (10, "Ki")];
    match suffixes
        .into_iter()
        .find(|(shift, _)| in_bytes && units >> shift > 0)
    {
        Some((shift, suffix)) => {
            let scaled = format!("{:.2}", units as f64 / (1_u64 << shift) as f64);
            format!(
                "{}{suffix}",
                scaled.trim_end_matches('0').trim_end_matches('.')
            )
        }
        None => units.to_string(),
    }
}

pub fn is_in_bytes(resource: &str) -> bool {
    resource == MEMORY || resource.ends_with("storage") || resource.starts_with("hugepages-")
}

pub fn is_extended_resource(name: &str) -> bool {
    name.contains('/') && !name.contains("kubernetes.io/") && !name.starts_with("requests.")
}

/// Quantities by resource name. A placeholder counts as zero, so no proof rests on it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Quantities(Vec<(Str, Quantity)>);

impl<'de> Deserialize<'de> for Quantities {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut pairs = lenient::pairs(deserializer, |text| text.parse().unwrap_or_default())?;
        labels::sort_by_key(&mut pairs);
        Ok(Self(pairs))
    }
}

impl From<Labels> for Quantities {
    fn from(written: Labels) -> Self {
        Self(
            written
                .iter()
                .map(|(name, text)| (name.clone(), text.parse().unwrap_or_default()))
                .collect(),
        )
    }
}

impl Quantities {
    pub fn get(&self, resource: &str) -> Option<Quantity> {
        self.iter()
            .find(|(name, _)| *name == resource)
            .map(|(_, quantity)| quantity)
    }

    pub fn units(&self, resource: &str) -> Option<i64> {
        self.get(resource).map(|quantity| quantity.units(resource))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Str, Quantity)> {
        self.0.iter().map(|(name, quantity)| (name, *quantity))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn set(&mut self, resource: &Str, quantity: Quantity) {
        match self.0.iter_mut().find(|(name, _)| name == resource) {
            Some((_, own)) => *own = quantity,
            None => self.0.push((resource.clone(), quantity)),
        }
    }

    /// Takes over the resources that are missing here.
    pub fn fill_from(&mut self, defaults: &Self) {
        for (name, quantity) in defaults.iter() {
            if self.get(name).is_none() {
                self.0.push((name.clone(), quantity));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn units(text: &str, resource: &str) -> i64 {
        text.parse::<Quantity>().unwrap().units(resource)
    }

    #[test]
    fn rounds_up_to_the_schedulers_units() {
        for (text, millis) in [
            ("1", 1000),
            (".5", 500),
            ("250m", 250),
            ("0.0001", 1),
            ("1e-999999", 1),
            ("0", 0),
        ] {
            assert_eq!(units(text, CPU), millis, "{text}");
        }
        for (text, bytes) in [
            ("1.5Gi", 3 << 29),
            ("2e9", 2_000_000_000),
            ("500M", 500_000_000),
            ("512m", 1),
        ] {
            assert_eq!(units(text, MEMORY), bytes, "{text}");
        }
    }

    #[test]
    fn saturates() {
        for text in [
            "1e999999999",
            "99999999999999999999999999Ei",
            "9223372036854775808",
        ] {
            assert_eq!(units(text, MEMORY), i64::MAX, "{text}");
        }
    }

    #[test]
    fn refuses_what_kubernetes_refuses() {
        for text in ["", "1gi", "1GB", "1 Gi", "1.2.3", "1e", "1K", "--1"] {
            assert_eq!(text.parse::<Quantity>(), Err(NotAQuantity), "{text}");
        }
    }

    #[test]
    fn writes_amounts() {
        assert_eq!(
            [
                amount(CPU, 1500),
                amount(CPU, 2000),
                amount(MEMORY, 3 << 29)
            ],
            ["1500m", "2", "1.5Gi"]
        );
    }
}
