//! `afflint rules`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;

use super::arguments::ConfigArgs;
use super::grants::Grants;
use super::print;
use crate::diagnostic::Needs;
use crate::lint::registry::{self, RULES};
use crate::policy::Policy;
use crate::text::{nearest, printable};

#[derive(Args)]
pub struct Rules {
    /// The rule or policy whose page to print
    rule: Option<String>,
    /// The config whose policies to list [default: the nearest .afflint.yaml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Rules {
    pub fn run(self) -> Result<ExitCode> {
        if let Some(rule) = self.rule.as_deref().and_then(registry::find) {
            print(|out| out.write_all(rule.page.unwrap_or_default().as_bytes()))?;
            return Ok(ExitCode::SUCCESS);
        }
        let policies = ConfigArgs {
            config: self.config,
            ..ConfigArgs::default()
        }
        .load(None, &mut Grants::default())?
        .policies;
        match self.rule {
            None => print(|out| list(&policies, out))?,
            Some(name) => {
                let policy = find_policy(&name, &policies)?;
                print(|out| describe(policy, out))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn find_policy<'a>(name: &str, policies: &'a [Policy]) -> Result<&'a Policy> {
    if let Some(policy) = policies.iter().find(|policy| policy.name == name) {
        return Ok(policy);
    }
    match nearest(
        name,
        RULES
            .iter()
            .map(|rule| &*rule.name)
            .chain(policies.iter().map(|policy| &*policy.name)),
    ) {
        Some(meant) => bail!("unknown rule `{name}`; did you mean `{meant}`?"),
        None => bail!("unknown rule `{name}`; `afflint rules` lists them"),
    }
}

fn list(policies: &[Policy], out: &mut dyn Write) -> io::Result<()> {
    let built_in = |needs| {
        let rules = RULES.iter().filter(|rule| rule.needs == needs);
        rules
            .map(|rule| (&*rule.name, rule.severity, rule.summary))
            .collect()
    };
    let own: Vec<_> = policies
        .iter()
        .map(|policy| (&*policy.name, policy.severity, &*policy.message))
        .collect();
    let sections = [
        ("No snapshot needed", built_in(Needs::Manifests)),
        ("With a snapshot", built_in(Needs::Snapshot)),
        ("Policies", own),
    ];
    let width = sections
        .iter()
        .flat_map(|(_, rows)| rows)
        .map(|(name, ..)| name.len())
        .max()
        .unwrap_or(0);
    for (title, rows) in sections.iter().filter(|(_, rows)| !rows.is_empty()) {
        writeln!(out, "{title}:")?;
        for (name, severity, summary) in rows {
            writeln!(
                out,
                "  {name:width$}  {:7}  {}",
                severity.name(),
                printable(summary)
            )?;
        }
        writeln!(out)?;
    }
    writeln!(out, "`afflint rules RULE` prints a rule's page.")
}

fn describe(policy: &Policy, out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        "# {}\n\nA policy of this project: {}\n",
        policy.name,
        printable(&policy.message)
    )?;
    if let Some(applies) = &policy.applies {
        writeln!(out, "    match: {}", printable(&applies.text))?;
    }
    writeln!(
        out,
        "    require: {}\n    severity: {}",
        printable(&policy.require.text),
        policy.severity.name()
    )
}
