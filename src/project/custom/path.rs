//! Paths as the custom-resource table writes them.

use serde::Deserialize;

use crate::source::Field;

/// `spec.template`, `containers[0].resources` or `metadata.annotations[example.com/key]`.
///
/// `.` is the place where paths start. Under `each` that is the item, and `$` leads back out of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Path {
    pub field: Field,
    pub leaves_item: bool,
}

impl From<Field> for Path {
    fn from(field: Field) -> Self {
        Self {
            field,
            leaves_item: false,
        }
    }
}

impl Path {
    pub fn then(&self, dotted: &str) -> Self {
        Self {
            field: self.field.clone().then(dotted),
            leaves_item: self.leaves_item,
        }
    }
}

impl TryFrom<String> for Path {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let malformed = || {
            format!(
                "`{text}` is not a path such as spec.template; for each item of a list, use `each`"
            )
        };
        if text.is_empty() {
            return Err(malformed());
        }
        let mut field = Field::default();
        let mut rest = text.strip_prefix('$').unwrap_or(&text);
        while let Some((keys, bracketed)) = rest.split_once('[') {
            let (inner, after) = bracketed.split_once(']').ok_or_else(malformed)?;
            field = match inner.parse::<u8>() {
                Ok(index) => field.then(keys).index(index.into()),
                Err(_) if matches!(inner, "" | "*") => return Err(malformed()),
                Err(_) => field.then(keys).key(inner),
            };
            rest = after;
        }
        Ok(Self {
            field: field.then(rest),
            leaves_item: text.starts_with('$'),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_keys_indexes_and_dotted_keys() {
        let path = Path::try_from("a.b[0].c[x.io/y]".to_owned()).unwrap();
        assert_eq!(path.field, Field::of("a.b").index(0).key("c").key("x.io/y"));
    }

    #[test]
    fn refuses_wildcards_and_open_brackets() {
        for text in ["", "a[].b", "a[*]", "a[0"] {
            assert!(Path::try_from(text.to_owned()).is_err(), "{text}");
        }
    }
}
