//! what-if's steps, which pair with `--on` and `--like` by their order on the command line.

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, Error, FromArgMatches, value_parser};

use super::destinations::positioned;
use crate::engine::what_if::{Edit, Step};
use crate::model::{
    NO_EXECUTE, NO_SCHEDULE, PREFER_NO_SCHEDULE, Selector, Taint, label_key, label_value,
};

/// No cluster may have more nodes than this.
const MOST_NODES: i64 = 5000;

pub struct Steps {
    pub all: Vec<Step>,
    /// An `--on` that serves no step, and so is that of `--lose-each`.
    pub lose_on: Option<Selector>,
}

impl Args for Steps {
    fn augment_args(command: Command) -> Command {
        let repeating = |name, value, help| {
            Arg::new(name)
                .long(name)
                .action(ArgAction::Append)
                .value_name(value)
                .help(help)
                .help_heading("Change")
        };
        let selector = |text: &str| text.parse::<Selector>();
        command.args([
            repeating(
                "drain",
                "SELECTOR",
                "Drain and remove these nodes: a name, or a selector as for kubectl -l",
            )
            .value_parser(selector),
            repeating(
                "taint",
                "KEY=VALUE:EFFECT",
                "Taint the nodes of the next --on",
            )
            .value_parser(taint),
            repeating("label", "KEY=VALUE", "Label the nodes of the next --on").value_parser(label),
            repeating(
                "unlabel",
                "KEY",
                "Remove a label from the nodes of the next --on, or from all",
            )
            .value_parser(|key: &str| label_key(key).map(|key| Edit::Unlabel(key.into()))),
            repeating(
                "on",
                "SELECTOR",
                "The nodes to taint, label, unlabel or lose",
            )
            .value_parser(selector),
            repeating("add-nodes", "N", "Add so many nodes")
                .value_parser(value_parser!(u16).range(1..=MOST_NODES)),
            repeating("like", "SELECTOR", "The nodes that the added ones are like")
                .value_parser(selector),
        ])
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Steps {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let usage = |message: &str| Error::raw(ErrorKind::MissingRequiredArgument, message);
        let selectors = positioned::<Selector>(matches, "on");
        let mut edits: Vec<_> = ["taint", "label", "unlabel"]
            .iter()
            .flat_map(|name| positioned(matches, name))
            .collect();
        edits.sort_by_key(|(position, _): &(usize, Edit)| *position);
        // A sole --on may also come first.
        let leading = selectors
            .first()
            .filter(|(own, _)| selectors.len() == 1 && edits.iter().all(|edit| edit.0 > *own));
        let mut steps = Vec::new();
        let mut used = Vec::new();
        for (position, edit) in edits {
            let on = selectors
                .iter()
                .find(|(own, _)| *own > position)
                .or(leading);
            if on.is_none() && !matches!(edit, Edit::Unlabel(_)) {
                return Err(usage("--taint and --label need --on SELECTOR after them"));
            }
            used.extend(on.map(|(own, _)| *own));
            steps.push(Step {
                edit,
                on: on.map(|(_, selector)| selector.clone()),
            });
        }
        let mut unused = selectors
            .iter()
            .filter(|(own, _)| !used.contains(own))
            .map(|(_, selector)| selector.clone());
        let lose_on = if matches.contains_id("lose_each") {
            unused.next()
        } else {
            None
        };
        if unused.next().is_some() {
            return Err(usage(
                "each --on needs a --taint, --label, --unlabel or --lose-each before it",
            ));
        }
        let numbers = positioned::<u16>(matches, "add-nodes");
        let models = positioned::<Selector>(matches, "like");
        if numbers.len() != models.len() {
            return Err(usage("--add-nodes N and --like SELECTOR go together"));
        }
        for ((_, number), (_, like)) in numbers.into_iter().zip(models) {
            steps.push(Step {
                edit: Edit::Add(number.into()),
                on: Some(like),
            });
        }
        let drains = positioned(matches, "drain").into_iter();
        steps.extend(drains.map(|(_, selector)| Step {
            edit: Edit::Drain,
            on: Some(selector),
        }));
        Ok(Self {
            all: steps,
            lose_on,
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|steps| *self = steps)
    }
}

fn taint(text: &str) -> Result<Edit, String> {
    let is_effect =
        |(_, effect): &(&str, &str)| [NO_SCHEDULE, PREFER_NO_SCHEDULE, NO_EXECUTE].contains(effect);
    let (pair, effect) = (text.rsplit_once(':').filter(is_effect)).ok_or(
        "write KEY=VALUE:EFFECT, where the effect is NoSchedule, PreferNoSchedule or NoExecute",
    )?;
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    Ok(Edit::Taint(Taint::new(
        label_key(key)?,
        &label_value(value)?,
        effect,
    )))
}

fn label(text: &str) -> Result<Edit, String> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE")?;
    Ok(Edit::Label(label_key(key)?.into(), label_value(value)?))
}
