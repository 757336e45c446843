//! The terms in which the schema is written, and the walk that holds a value against it.

use rustc_hash::FxHashSet;

use super::checker::{Checker, Fault};
use super::spot::Spot;
use super::{names, unknown};
use crate::diagnostic::{Edit, Safety, Scalar};
use crate::source::Data;
use crate::text::{is_placeholder, nearest};

#[derive(Clone, Copy)]
pub enum Shape {
    Text,
    /// A string that is not empty.
    Filled,
    /// A string of some syntax.
    Name(names::Syntax),
    /// One of these strings. It may be absent, and empty only if that is listed.
    Choice(&'static [&'static str]),
    Flag,
    /// An integer within these bounds.
    Int(i64, i64),
    /// A quantity that is not negative.
    Amount,
    /// A number of pods or a percentage.
    IntOrPercent,
    List(&'static Shape),
    /// A map whose keys are label names.
    Map(&'static Shape),
    Object(&'static Type),
}

pub struct Type {
    /// The fields that bear on scheduling.
    pub fields: &'static [(&'static str, Shape)],
    pub required: &'static [&'static str],
    /// The fields that do not, separated by spaces.
    pub others: &'static str,
    /// Kubernetes often adds fields here, so a strange one may only be new.
    pub grows: bool,
    /// The rules that span several fields.
    pub check: fn(&mut Checker, Spot),
}

impl Type {
    pub const PLAIN: Self = Self {
        fields: &[],
        required: &[],
        others: "",
        grows: false,
        check: |_, _| {},
    };

    pub fn shape_of(&self, key: &str) -> Option<Shape> {
        self.fields
            .iter()
            .find(|(name, _)| *name == key)
            .map(|(_, shape)| *shape)
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.fields
            .iter()
            .map(|(name, _)| *name)
            .chain(self.others.split_ascii_whitespace())
    }
}

impl Shape {
    fn expected(self) -> &'static str {
        match self {
            Self::Text | Self::Filled | Self::Name(_) | Self::Choice(_) => "a string",
            Self::Flag => "true or false",
            Self::Int(..) => "a whole number",
            Self::Amount => "a quantity",
            Self::IntOrPercent => "a whole number or a percentage",
            Self::List(_) => "a list",
            Self::Map(_) | Self::Object(_) => "a map",
        }
    }

    fn is_collection(self) -> bool {
        matches!(self, Self::List(_) | Self::Map(_) | Self::Object(_))
    }
}

pub fn walk(checker: &mut Checker, spot: Spot, shape: Shape) {
    match (shape, &spot.value.data) {
        (_, Data::Text(text)) if is_placeholder(text) => checker.opaque |= shape.is_collection(),
        (Shape::Object(of), Data::Map(_) | Data::Null) => object(checker, spot.typed(of), of),
        (Shape::List(item), Data::List(_)) => {
            spot.items().for_each(|spot| walk(checker, spot, *item))
        }
        (Shape::Map(item), Data::Map(_)) => map(checker, spot, *item),
        (Shape::Name(syntax), Data::Text(_) | Data::Null) => {
            names::check(checker, spot, spot.written(), syntax)
        }
        (Shape::Filled, Data::Text(text)) if text.is_empty() => {
            checker.refuse(spot, format!("`{}` may not be empty", spot.name()));
        }
        (Shape::Choice(choices), Data::Text(_) | Data::Null) => choice(checker, spot, choices),
        (_, Data::Null)
        | (Shape::Text | Shape::Filled, Data::Text(_))
        | (Shape::Flag, Data::Bool(..)) => {}
        (Shape::Int(least, most), _) if spot.int().is_some() => within(checker, spot, least, most),
        (Shape::IntOrPercent, _) if spot.int().is_some() => {
            within(checker, spot, 0, i32::MAX.into())
        }
        (Shape::IntOrPercent, _) if percent(spot).is_some() => {}
        (Shape::Amount, Data::Text(_) | Data::Int(..) | Data::Float(..)) => amount(checker, spot),
        _ => wrong_type(checker, spot, shape),
    }
}

fn object(checker: &mut Checker, spot: Spot, of: &'static Type) {
    for entry in spot.value.entries() {
        let child = spot.child(&entry.key, &entry.value);
        if entry.repeated {
            unknown::repeated(checker, child);
        }
        match of.shape_of(&entry.key) {
            Some(_) if entry.value.is_null() => {}
            Some(shape) => walk(checker, child, shape),
            None if of.names().any(|name| entry.key == name) => {}
            None if is_placeholder(&entry.key) => checker.opaque = true,
            None => unknown::report(checker, child, spot, of),
        }
    }
    for absent in of
        .required
        .iter()
        .map(|name| spot.get(name))
        .filter(|field| !field.is_set())
    {
        let fault = checker.missing(
            absent,
            format!("`{}` is missing from {}", absent.name(), spot.title()),
        );
        if let Some(Shape::Choice(choices)) = of.shape_of(absent.name()) {
            fault.help(one_of(choices));
        }
    }
    (of.check)(checker, spot);
}

fn map(checker: &mut Checker, spot: Spot, item: Shape) {
    for entry in spot.value.entries() {
        let child = spot.child(&entry.key, &entry.value);
        if entry.repeated {
            unknown::repeated(checker, child);
        }
        checker.opaque |= is_placeholder(&entry.key);
        names::check(checker, child, &entry.key, names::Syntax::Key);
        walk(checker, child, item);
    }
}

/// Refuses an item that agrees with an earlier one in all of these fields.
pub fn distinct(checker: &mut Checker, list: Spot, fields: &[&str]) {
    if list.value.items().len() < 2 {
        return;
    }
    let mut seen = FxHashSet::default();
    for item in list.items() {
        let identity: Vec<_> = fields
            .iter()
            .map(|field| item.value.str_at(field))
            .collect();
        if identity.iter().all(|part| !part.is_empty()) && !seen.insert(identity.clone()) {
            let label = format!(
                "an earlier item of `{}` also has {}",
                list.name(),
                identity.join(" with ")
            );
            checker
                .refuse(item.get(fields[0]), label)
                .help(format!("keep one for each {}", fields.join(" and ")));
        }
    }
}

fn one_of(choices: &[&str]) -> String {
    let choices: Vec<_> = choices
        .iter()
        .copied()
        .filter(|choice| !choice.is_empty())
        .collect();
    format!(
        "use {}{}",
        if choices.len() > 1 { "one of " } else { "" },
        choices.join(", ")
    )
}

fn shown(written: &str) -> String {
    if written.is_empty() {
        "an empty string".to_owned()
    } else {
        format!("`{written}`")
    }
}

fn choice(checker: &mut Checker, spot: Spot, choices: &[&'static str]) {
    let written = spot.written();
    if choices.contains(&written) {
        return;
    }
    let fault = checker.refuse(
        spot,
        format!("{} is not a valid `{}`", shown(written), spot.name()),
    );
    match nearest(written, choices.iter().copied()) {
        Some(meant) => {
            let safety = if meant.eq_ignore_ascii_case(written) {
                Safety::Safe
            } else {
                Safety::Unsafe
            };
            fault
                .help(format!("did you mean `{meant}`?"))
                .fix(safety, Edit::Set(Scalar::Text(meant.into())))
        }
        None => fault.help(one_of(choices)),
    };
}

fn within(checker: &mut Checker, spot: Spot, least: i64, most: i64) {
    let Some(number) = spot.int().filter(|number| !(least..=most).contains(number)) else {
        return;
    };
    let bound = match number < least {
        _ if most <= u16::MAX.into() => format!("from {least} to {most}"),
        true => format!("at least {least}"),
        false => format!("at most {most}"),
    };
    checker.refuse(
        spot,
        format!("`{}` must be {bound}, not {}", spot.name(), spot.written()),
    );
}

pub fn percent(spot: Spot) -> Option<u64> {
    let digits = spot
        .text()?
        .strip_suffix('%')
        .filter(|digits| !digits.is_empty())?;
    digits
        .bytes()
        .all(|byte| byte.is_ascii_digit())
        .then(|| digits.parse().unwrap_or(u64::MAX))
}

fn amount(checker: &mut Checker, spot: Spot) {
    let written = spot.written();
    match spot.quantity() {
        Some(quantity) if quantity.is_negative() => {
            checker.refuse(spot, format!("`{}` may not be negative", spot.name()));
        }
        Some(_) => {}
        None => {
            let fault = checker.refuse(spot, format!("{} is not a quantity", shown(written)));
            fault.help(match binary_spelling(written) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "write a number with an optional suffix, such as 2, 500m, 512Mi or 1G"
                    .to_owned(),
            });
        }
    }
}

/// `1Gi` for `1gi`, `1GB` or `1 GiB`.
fn binary_spelling(written: &str) -> Option<String> {
    let (number, suffix) =
        written.split_at(written.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    let suffix = suffix.trim().to_ascii_uppercase();
    let (prefix, rest) = suffix.split_at_checked(1)?;
    let is_bytes = "KMGT".contains(prefix) && matches!(rest, "I" | "B" | "IB");
    (is_bytes && number.parse::<f64>().is_ok()).then(|| format!("{number}{prefix}i"))
}

fn wrong_type(checker: &mut Checker, spot: Spot, shape: Shape) {
    let name = spot.name();
    let written = spot.written();
    let expected = shape.expected();
    let found = match spot.value.data {
        Data::Bool(..) => "a boolean",
        Data::Float(..) if matches!(shape, Shape::Int(..) | Shape::IntOrPercent) => "a fraction",
        Data::Int(..) | Data::Float(..) => "a number",
        Data::List(_) => "a list",
        Data::Map(_) => "a map",
        Data::Text(_) | Data::Null => "a string",
    };
    let is_scalar = !matches!(spot.value.data, Data::List(_) | Data::Map(_));
    if is_scalar && matches!(shape, Shape::Text | Shape::Filled | Shape::Name(_)) {
        let fault = checker.refuse(
            spot,
            format!("YAML reads `{written}` as {found}, and `{name}` needs a string"),
        );
        fault
            .help(format!("quote it: \"{written}\""))
            .fix(Safety::Safe, Edit::Quote);
        return;
    }
    let subject = if spot.is_item() {
        format!("each item of `{name}`")
    } else {
        format!("`{name}`")
    };
    let found = if is_scalar {
        format!("{found} ({})", shown(written))
    } else {
        found.to_owned()
    };
    let fault = checker.refuse(spot, format!("{subject} must be {expected}, not {found}"));
    suggest_shape(fault, spot, shape);
}

fn suggest_shape(fault: &mut Fault, spot: Spot, shape: Shape) {
    let name = spot.name();
    let written = spot.written();
    match (shape, &spot.value.data) {
        (Shape::Int(..) | Shape::IntOrPercent, Data::Text(text))
            if let Ok(number) = text.parse() =>
        {
            fault
                .help("remove the quotes")
                .fix(Safety::Safe, Edit::Set(Scalar::Number(number)))
        }
        (Shape::Flag, Data::Text(text)) if text == "true" || text == "false" => {
            fault.help("remove the quotes")
        }
        (Shape::Choice(choices), _) => fault.help(one_of(choices)),
        (Shape::List(_), Data::Map(entries)) if entries.is_empty() => {
            fault.help("write an empty list as `[]`")
        }
        (Shape::List(_), Data::Map(_)) => fault.help("start each item with `- `"),
        (Shape::List(item), _) if !item.is_collection() => {
            fault.help(format!("write it as a list: [\"{written}\"]"))
        }
        (
            Shape::Object(Type {
                required: [list], ..
            }),
            Data::List(_),
        ) if list.ends_with('s') => fault.help(format!("put the list under `{list}`")),
        (Shape::Map(_) | Shape::Object(_), Data::List(items)) if items.is_empty() => {
            fault.help("write an empty map as `{}`")
        }
        (Shape::Map(_) | Shape::Object(_), Data::List(_)) => {
            fault.help("write `key: value` lines, with no `- `")
        }
        (Shape::Map(_), Data::Text(_)) => {
            fault.help("write each as `key: value` on a line of its own")
        }
        (Shape::Name(_), Data::Map(_)) if name.starts_with("match") => {
            fault.help("write the labels themselves here, as `key: value` lines")
        }
        (Shape::Amount, Data::Map(_)) if matches!(name, "limits" | "requests") => {
            fault.help("indent it one level less")
        }
        _ => fault,
    };
}
