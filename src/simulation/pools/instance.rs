//! The instances that Karpenter could start, given what each label may be.

use super::status::PoolStatus;
use crate::cluster::Allocatable;
use crate::model::tables::NodeClass;
use crate::model::{CPU, INSTANCE_TYPE, MEMORY, Operator, Requirement, ValueSet};
use crate::text::Str;

/// The labels that EC2's names spell out: `m6i.large` is of category `m`, generation 6, family `m6i` and size `large`.
const SPELLED: [&str; 4] = [
    "instance-category",
    "instance-generation",
    "instance-family",
    "instance-size",
];

/// The values of [`SPELLED`] for an instance type, and the first three for a family.
fn spelled(name: &str) -> Vec<&str> {
    let (family, size) = name.split_once('.').unzip();
    let family = family.unwrap_or(name);
    let category = family
        .split(|c: char| !c.is_ascii_lowercase())
        .next()
        .unwrap_or_default();
    // `u-6tb1` has its memory before its generation.
    let rest = family
        .split_once("tb")
        .filter(|_| family.starts_with("u-"))
        .map_or(family, |(_, rest)| rest);
    let generation = rest
        .split(|c: char| !c.is_ascii_digit())
        .find(|digits| !digits.is_empty());
    [category, generation.unwrap_or_default(), family]
        .into_iter()
        .chain(size)
        .collect()
}

/// Where few instance types or families are left: those that agree with the other labels, and what they make of them.
pub fn implied_by_names(class: &NodeClass, values: impl Fn(&str) -> ValueSet) -> Vec<Requirement> {
    let Some(sizes) = &class.instance_sizes else {
        return Vec::new();
    };
    let family_key = class.key("instance-family");
    let (key, parts) = if values(INSTANCE_TYPE).listed().is_some() {
        (INSTANCE_TYPE, 4)
    } else {
        (&*family_key, 3)
    };
    let names = values(key);
    let Some(names) = names.listed().filter(|_| !names.may_be_absent) else {
        return Vec::new();
    };

    let keys = SPELLED.map(|name| class.key(name));
    let allowed = keys.each_ref().map(|key| values(key));
    let is_possible = |name: &&Str| {
        let spelled = spelled(name);
        spelled.len() == parts
            && spelled.get(3).is_none_or(|size| sizes.contain(size))
            && spelled
                .iter()
                .zip(&allowed)
                .all(|(value, allowed)| allowed.allows(value))
    };
    let names: Vec<&Str> = names.iter().filter(is_possible).collect();
    let mut implied = vec![Requirement::new(
        key,
        Operator::In,
        names.iter().copied().cloned(),
    )];
    for (index, key) in keys.iter().enumerate().take(parts) {
        let mut values: Vec<Str> = names
            .iter()
            .map(|name| spelled(name)[index].into())
            .collect();
        values.sort();
        values.dedup();
        implied.push(Requirement::new(key, Operator::In, values));
    }
    implied
}

/// The most that one new node could have of the resource.
pub fn largest(
    class: Option<&NodeClass>,
    status: &PoolStatus,
    values: impl Fn(&str) -> ValueSet,
    resource: &str,
) -> i64 {
    // Karpenter starts no instance that is larger than what is left of a limit.
    let mut most = status
        .remaining(resource)
        .unwrap_or(Allocatable::UNKNOWN)
        .min(Allocatable::UNKNOWN);
    if let Some(class) = class {
        most = by_size_label(class, &values, resource, most)
            .min(by_catalogue(class, &values, resource));
        let is_seen = || {
            status
                .by_instance_type
                .values()
                .flatten()
                .any(|size| size.get(resource) > 0)
        };
        if !class.knows(resource) && !is_seen() {
            return 0;
        }
    }
    let of_type = |name: &Str| {
        let sizes = status.by_instance_type.get(name);
        sizes
            .and_then(|sizes| sizes.iter().map(|size| size.get(resource)).max())
            .unwrap_or(most)
    };
    let by_type = values(INSTANCE_TYPE)
        .listed()
        .and_then(|names| names.iter().map(of_type).max());
    by_type.map_or(most, |by_type| by_type.min(most))
}

/// The largest size, up to `most`, that the label for the resource allows.
fn by_size_label(
    class: &NodeClass,
    values: impl Fn(&str) -> ValueSet,
    resource: &str,
    most: i64,
) -> i64 {
    let (key, unit) = match resource {
        CPU => (&class.cpu_label, 1000),
        MEMORY => (&class.memory_label, 1 << 20),
        _ => return most,
    };
    values(key)
        .greatest_number_up_to(most / unit)
        .unwrap_or(0)
        .max(0)
        * unit
}

fn by_catalogue(class: &NodeClass, values: impl Fn(&str) -> ValueSet, resource: &str) -> i64 {
    let sold = |label: Option<&String>, value: Option<&Str>| {
        let row = class
            .largest
            .iter()
            .find(|row| row.label.as_ref() == label && row.value.as_ref() == value);
        row.and_then(|row| row.units(resource))
            .unwrap_or(Allocatable::UNKNOWN)
    };
    let mut labels: Vec<_> = class
        .largest
        .iter()
        .filter_map(|row| row.label.as_ref())
        .collect();
    labels.dedup();
    let by_label = |label: &String| {
        values(label)
            .listed()?
            .iter()
            .map(|value| sold(Some(label), Some(value)))
            .max()
    };
    labels
        .into_iter()
        .filter_map(by_label)
        .fold(sold(None, None), i64::min)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_labels_in_a_name() {
        assert_eq!(spelled("m6i.2xlarge"), ["m", "6", "m6i", "2xlarge"]);
        assert_eq!(spelled("c7i-flex"), ["c", "7", "c7i-flex"]);
        assert_eq!(spelled("inf2.xlarge"), ["inf", "2", "inf2", "xlarge"]);
        assert_eq!(spelled("u-6tb1.metal"), ["u", "1", "u-6tb1", "metal"]);
        assert_eq!(
            spelled("u7i-12tb.224xlarge"),
            ["u", "7", "u7i-12tb", "224xlarge"]
        );
    }
}
