//! `--format` and `--output`, which pair up by their order on the command line.

use std::path::PathBuf;

use clap::builder::{PossibleValue, TypedValueParser};
use clap::error::ErrorKind;
use clap::{
    Arg, ArgAction, ArgMatches, Args, Command, Error, FromArgMatches, ValueEnum, value_parser,
};

use crate::paths::{absolute, is_standard_stream};
use crate::report::Format;

#[derive(Clone)]
pub struct Destination {
    pub format: Format,
    /// `None` is standard output.
    pub file: Option<PathBuf>,
}

/// At least one, and no two in the same place.
pub struct Destinations(pub Vec<Destination>);

impl Args for Destinations {
    fn augment_args(command: Command) -> Command {
        let repeating = |name| Arg::new(name).long(name).action(ArgAction::Append);
        let format = repeating("format")
            .value_name("FORMAT[=FILE]")
            .value_parser(FormatParser);
        let output = repeating("output")
            .short('o')
            .value_name("FILE")
            .value_parser(value_parser!(PathBuf));
        command
            .arg(format.help(
                "How to write the report; repeats, for several from one run [default: human]",
            ))
            .arg(output.help("Write the --format before it to this file; repeats"))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Destinations {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let mut formats = positioned::<Destination>(matches, "format");
        if formats.is_empty() {
            formats.push((
                0,
                Destination {
                    format: Format::default(),
                    file: None,
                },
            ));
        }
        pair(&mut formats, positioned(matches, "output"))?;
        let mut destinations: Vec<_> = formats
            .into_iter()
            .map(|(_, destination)| destination)
            .collect();
        let mut places = Vec::new();
        for Destination { file, .. } in &mut destinations {
            file.take_if(|file| is_standard_stream(file));
            let path = file.as_deref().map(absolute);
            if places.contains(&path) {
                let place = file
                    .as_ref()
                    .map_or("standard output".into(), |file| file.to_string_lossy());
                return Err(conflict(format!(
                    "two formats would go to {place}; give each its own, as in --format json=FILE"
                )));
            }
            places.push(path);
        }
        Ok(Self(destinations))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|destinations| *self = destinations)
    }
}

pub fn positioned<T: Clone + Send + Sync + 'static>(
    matches: &ArgMatches,
    name: &str,
) -> Vec<(usize, T)> {
    let values = matches.get_many::<T>(name).into_iter().flatten().cloned();
    matches
        .indices_of(name)
        .into_iter()
        .flatten()
        .zip(values)
        .collect()
}

/// As many files as formats pair in order; of fewer, each goes with the format before it.
fn pair(formats: &mut [(usize, Destination)], files: Vec<(usize, PathBuf)>) -> Result<(), Error> {
    let mut free: Vec<_> = formats
        .iter_mut()
        .filter(|(_, destination)| destination.file.is_none())
        .collect();
    if files.len() > free.len() {
        return Err(conflict("each --output needs a --format of its own".into()));
    }
    let in_order = files.len() == free.len();
    for (position, file) in files {
        let before = free.iter().rposition(|(own, _)| *own < position);
        let index = if in_order { 0 } else { before.unwrap_or(0) };
        free.remove(index).1.file = Some(file);
    }
    Ok(())
}

fn conflict(message: String) -> Error {
    Error::raw(ErrorKind::ArgumentConflict, message)
}

#[derive(Clone)]
struct FormatParser;

impl TypedValueParser for FormatParser {
    type Value = Destination;

    fn parse_ref(
        &self,
        command: &Command,
        arg: Option<&Arg>,
        value: &std::ffi::OsStr,
    ) -> Result<Destination, Error> {
        let (name, file) = match value.to_str().and_then(|text| text.split_once('=')) {
            Some((name, file)) if !file.is_empty() => (name.as_ref(), Some(file.into())),
            _ => (value, None),
        };
        Ok(Destination {
            format: clap::builder::EnumValueParser::new().parse_ref(command, arg, name)?,
            file,
        })
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(
            Format::value_variants()
                .iter()
                .filter_map(Format::to_possible_value),
        ))
    }
}
