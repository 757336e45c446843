//! A value together with the way to it, which becomes a [`Field`] only when something is reported.

use super::shape::Type;
use crate::model::Quantity;
use crate::source::{Data, Field, Span, Value};
use crate::text::is_placeholder;

static ABSENT: Value = Value {
    data: Data::Null,
    span: Span { start: 0, end: 0 },
};

#[derive(Clone, Copy)]
enum Hop<'a> {
    Key(&'a str),
    Index(usize),
}

#[derive(Clone, Copy)]
pub struct Spot<'a> {
    pub value: &'a Value,
    /// Set on the objects that the walk has entered.
    pub of: Option<&'static Type>,
    way: Option<(&'a Spot<'a>, Hop<'a>)>,
}

impl<'a> Spot<'a> {
    pub fn root(value: &'a Value) -> Self {
        Self {
            value,
            of: None,
            way: None,
        }
    }

    pub fn typed(self, of: &'static Type) -> Self {
        Self {
            of: Some(of),
            ..self
        }
    }

    pub fn child<'b>(&'b self, key: &'b str, value: &'b Value) -> Spot<'b> {
        Spot {
            value,
            of: None,
            way: Some((self, Hop::Key(key))),
        }
    }

    /// An absent field reads as null, as it does for the API server.
    pub fn get<'b>(&'b self, key: &'b str) -> Spot<'b> {
        self.child(key, self.value.get(key).unwrap_or(&ABSENT))
    }

    pub fn items(&self) -> impl Iterator<Item = Spot<'_>> {
        let items = self.value.items().iter().enumerate();
        items.map(move |(index, value)| Spot {
            value,
            of: None,
            way: Some((self, Hop::Index(index))),
        })
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, Spot<'_>)> {
        self.value
            .entries()
            .iter()
            .map(move |entry| (entry.key.as_str(), self.child(&entry.key, &entry.value)))
    }

    /// Itself, then its parents.
    pub fn ancestors(&self) -> impl Iterator<Item = &Spot<'a>> {
        std::iter::successors(Some(self), |spot| spot.way.map(|(parent, _)| parent))
    }

    /// The key that it, or the list that holds it, is written under.
    pub fn name(&self) -> &'a str {
        match self.way {
            Some((_, Hop::Key(key))) => key,
            Some((list, Hop::Index(_))) => list.name(),
            None => "",
        }
    }

    /// How a message refers to it.
    pub fn title(&self) -> String {
        match self.way {
            None => "the top level".to_owned(),
            Some((_, Hop::Index(_))) => format!("an item of `{}`", self.name()),
            Some((_, Hop::Key("spec"))) => format!("`{}`", self.field()),
            Some((_, Hop::Key(key))) => format!("`{key}`"),
        }
    }

    pub fn field(&self) -> Field {
        match self.way {
            Some((parent, Hop::Key(key))) => parent.field().key(key),
            Some((parent, Hop::Index(index))) => parent.field().index(index),
            None => Field::default(),
        }
    }

    pub fn is_item(&self) -> bool {
        matches!(self.way, Some((_, Hop::Index(_))))
    }

    pub fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    pub fn is_map(&self) -> bool {
        matches!(self.value.data, Data::Map(_))
    }

    pub fn is_true(&self) -> bool {
        matches!(self.value.data, Data::Bool(true, _))
    }

    /// Like the readers below, `None` for a placeholder or a value of the wrong type: neither is judged further.
    pub fn text(&self) -> Option<&'a str> {
        match &self.value.data {
            Data::Null => Some(""),
            Data::Text(text) if !is_placeholder(text) => Some(text),
            _ => None,
        }
    }

    pub fn int(&self) -> Option<i64> {
        match self.value.data {
            Data::Int(number, _) => Some(number),
            Data::Float(number, _) if number.fract() == 0.0 => Some(number as i64),
            _ => None,
        }
    }

    pub fn quantity(&self) -> Option<Quantity> {
        match &self.value.data {
            Data::Text(text) => text.parse().ok(),
            Data::Int(number, _) => number.to_string().parse().ok(),
            Data::Float(number, _) if number.is_finite() => number.to_string().parse().ok(),
            _ => None,
        }
    }

    /// The length of a list.
    pub fn count(&self) -> Option<usize> {
        matches!(self.value.data, Data::Null | Data::List(_)).then(|| self.value.items().len())
    }

    /// A scalar, as it is spelt.
    pub fn written(&self) -> &'a str {
        match &self.value.data {
            Data::Bool(_, text) | Data::Int(_, text) | Data::Float(_, text) | Data::Text(text) => {
                text
            }
            Data::Null | Data::List(_) | Data::Map(_) => "",
        }
    }
}
