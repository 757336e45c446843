//! helmfile. The user's own `helmfile build` says what the releases are, and they are then rendered like any other.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use regex::{Captures, Regex};

use super::deployer::{Deployer, Scope, Step};
use super::helmfile_stage::{EMPTY_CHART, HelmfileStage, named_files};
use crate::model::UNKNOWN;
use crate::paths;
use crate::render::context::Context;
use crate::render::failure::Failure;
use crate::render::files::{all_documents, parse_text};
use crate::render::helm::{ChartSource, Release, Remote, Values};
use crate::render::root::Root;
use crate::render::scratch::argument;
use crate::render::setting::Setting;
use crate::render::tool;
use crate::render::{Subject, Unchecked};
use crate::source::access::repository_of;
use crate::source::file::File;
use crate::source::walk::Found;
use crate::source::{At, Value, document_ranges, secrecy};

/// The keys of a release that change its output in ways that we do not follow.
const UNFOLLOWED: [&str; 7] = [
    "secrets",
    "jsonPatches",
    "strategicMergePatches",
    "transformers",
    "dependencies",
    "postRenderer",
    "forceNamespace",
];

/// Whether a text, which may be a template, is helmfile's.
pub fn is_helmfile(path: &Path, text: &str) -> bool {
    let has = |key: &str| {
        text.lines().any(|line| {
            line.strip_prefix(key)
                .is_some_and(|rest| rest.starts_with(':'))
        })
    };
    let is_named_so = || {
        path.iter()
            .rev()
            .take(2)
            .any(|part| part.to_string_lossy().starts_with("helmfile"))
    };
    has("helmfiles")
        || (has("releases") && (has("repositories") || has("helmDefaults") || is_named_so()))
}

pub fn steps(helmfile: &Deployer, scope: &Scope) -> Result<Vec<Step>, Failure> {
    let options = scope.context.options;
    if !options.allow_plugins || !options.render {
        let help = "pass --allow-plugins, if you trust it: a helmfile can run any program";
        return Err(Failure::new("only helmfile can say what it deploys", help));
    }
    let file = &helmfile.lineage.home;
    let output =
        build(file, scope.context).map_err(|failure| failure.hiding(private_values(file)))?;
    let mut steps = Vec::new();
    for text in document_ranges(&output)
        .into_iter()
        .map(|range| &output[range])
    {
        let Some(value) = parse_text(text).pop() else {
            continue;
        };
        let source = text
            .lines()
            .find_map(|line| line.strip_prefix("#  Source: "));
        let file = source.map_or(file.clone(), |path| {
            Found::new(
                &paths::relative(Path::new(path), Path::new(".")),
                &options.files,
            )
        });
        steps.extend(
            State {
                helmfile,
                scope,
                value: &value,
                file: &file,
            }
            .steps(),
        );
        steps.push(Step::Cover(file.real));
    }
    Ok(steps)
}

/// What `helmfile build` says in a copy of the repository whose hooks are switched off.
fn build(file: &Found, context: &Context) -> Result<String, Failure> {
    let top = Found::new(&repository_of(&file.real), &context.options.files);
    let copy = || HelmfileStage::of(&top, context).map(Arc::new);
    let stage = context.helmfile_stages.get(top.real.clone(), copy)?;
    let staged = stage.scratch.path();
    let run = |arguments: &[&str]| {
        let mut command = stage.scratch.command("helmfile");
        command
            .arg("--file")
            .arg(argument(
                &staged.join(paths::relative(&file.real, &top.real)),
            ))
            .args(arguments)
            // With this, helmfile refuses any hook, even one that never fires.
            .env_remove("HELMFILE_DISABLE_HOOKS");
        if !context.options.allow_network {
            command.env("GIT_ALLOW_PROTOCOL", "none");
        }
        tool::streams_of(&mut command, context.options.render_timeout)
            .map_err(|failure| stage.explained(failure))?
            .ok_or_else(|| Failure::not_installed("helmfile"))
    };
    // Listing runs no hook. Its debug log holds every value, so a failure is asked for again without that.
    const LIST: [&str; 3] = ["list", "--skip-charts", "--debug"];
    match run(&LIST) {
        Ok(listed) => stage.check_log(&listed.errors)?,
        Err(_) => {
            run(&LIST[..2])?;
            return Err(Failure::new(
                "helmfile could not list its releases",
                "run `helmfile list --debug`",
            ));
        }
    }
    // Embedding fails where a file of secrets is not checked out. We then read the plain values files ourselves.
    let chart = format!("--chart={}", staged.join(EMPTY_CHART).display());
    let built = run(&[&chart, "build", "--embed-values"]).or_else(|_| run(&[&chart, "build"]))?;
    Ok(built
        .output
        .replace(&*staged.to_string_lossy(), &top.real.to_string_lossy()))
}

/// helmfile quotes the lines around a mistake.
fn private_values(helmfile: &Found) -> Vec<String> {
    let files = named_files(helmfile)
        .into_iter()
        .map(|real| helmfile.leading_to(real.clone(), real));
    let texts = files.flat_map(|file| File::open(&file));
    texts
        .flat_map(|file| secrecy::private_values(&file.text))
        .collect()
}

fn embedded(values: &Setting, at: &At) -> Values {
    Values::text(&with_references_resolved(&values.json().to_string()), at)
}

/// A `ref+` URL stands for a value in a store of secrets, which afflint does not ask.
fn with_references_resolved(text: &str) -> String {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?:secret)?ref\+(\w+)://([^+"\s\\]*)\+?"#).expect("the pattern is valid")
    });
    let value = |found: &Captures| match &found[1] {
        "echo" if !found[2].contains('#') => found[2].to_owned(),
        _ => UNKNOWN.to_owned(),
    };
    REFERENCE.replace_all(text, value).into_owned()
}

/// One helmfile, after its templates and its environment.
struct State<'a> {
    helmfile: &'a Deployer,
    scope: &'a Scope<'a>,
    value: &'a Value,
    file: &'a Found,
}

impl State<'_> {
    fn steps(&self) -> Vec<Step> {
        let documents = all_documents(self.file);
        let all_written: Vec<_> = documents
            .iter()
            .flat_map(|it| Setting::of(it).get("releases").items())
            .collect();
        let state = Setting {
            value: self.value,
            at: self.helmfile.at.clone(),
        };
        let mut steps = Vec::new();
        for built in state.get("releases").items() {
            let condition = built.get("condition").text();
            if built.get("installed").spelling() == "false"
                || !(condition.is_empty() || state.get("renderedvalues").get(condition).is_true())
            {
                continue;
            }
            let name = built.get("name").text();
            let namespace = built.get("namespace").text();
            let is_same = |it: &&Setting| {
                it.get("name").text() == name
                    && ["", namespace].contains(&it.get("namespace").text())
            };
            // Findings point at the release as it is written, where that can be read without helmfile.
            let written = all_written.iter().find(is_same).unwrap_or(&state);
            let subject = Subject {
                kind: "release",
                namespace: namespace.into(),
                name: name.into(),
            };
            steps.push(
                match self.root(
                    &Setting {
                        value: built.value,
                        at: written.at.clone(),
                    },
                    written,
                ) {
                    Ok(mut root) => {
                        root.unit.root = Some(self.file.shown().join(subject.id()));
                        root.unit.cluster = built.get("kubeContext").given();
                        Step::Render(Root {
                            subject: Some(subject),
                            at: written.at.clone(),
                            ..root
                        })
                    }
                    Err(failure) => Step::Unchecked(Unchecked::new(subject, &written.at, failure)),
                },
            );
        }
        steps
    }

    fn root(&self, built: &Setting, written: &Setting) -> Result<Root, Failure> {
        let repositories = &self.scope.context.repositories;
        let folder = self
            .file
            .folders_above()
            .next()
            .unwrap_or(self.file.clone());
        let mut release = Release::new(
            self.chart(built, &folder)?,
            built.get("name").text().into(),
            built.get("namespace").given(),
        );
        let mut unseen = UNFOLLOWED
            .iter()
            .find(|key| built.get(key).is_set())
            .map(|key| format!("its {key}"));
        let all_built = built.get("values").items();
        let all_written = written.get("values").items();
        for (index, entry) in all_built.iter().enumerate() {
            let source = if all_written.len() == all_built.len() {
                &all_written[index]
            } else {
                entry
            };
            let file = source.value.text().map(|name| {
                repositories
                    .open(&folder, name)
                    .and_then(|file| Values::file(&file))
            });
            match (entry.value.text(), file) {
                (None, Some(Ok(file))) => release.values.push(embedded(entry, &file.at)),
                (None, _) => release.values.push(embedded(entry, &entry.at)),
                (Some(name), Some(Ok(file)))
                    if !name.ends_with(".gotmpl") && name == source.text() =>
                {
                    release.values.push(file)
                }
                (Some(name), _) => unseen = Some(format!("the values in {name}")),
            }
        }
        for (key, flag) in [("set", "--set"), ("setString", "--set-string")] {
            for entry in built.get(key).items() {
                release
                    .values
                    .extend(self.set_values(flag, &entry, &folder)?);
            }
        }
        release.api_versions = built
            .get("apiVersions")
            .items()
            .iter()
            .filter_map(Setting::given)
            .collect();
        release.skips_schema = unseen.is_some();
        release.has_guessed_values = self.value.get("environments").is_some()
            && std::env::var_os("HELMFILE_ENVIRONMENT").is_none();
        let root = self.helmfile.release_root(release);
        Ok(Root {
            unseen: unseen.map(Into::into).or(root.unseen.clone()),
            ..root
        })
    }

    /// helmfile drops an entry that is empty, as one is whose variable is not set.
    fn set_values(
        &self,
        flag: &str,
        entry: &Setting,
        folder: &Found,
    ) -> Result<Option<Values>, Failure> {
        let name = entry.get("name").text();
        let value = entry.get("value");
        let listed = entry.get("values").items();
        let text = if value.is_set() {
            with_references_resolved(value.spelling())
        } else if let Some(path) = entry.get("file").given() {
            let file = self.scope.context.repositories.open(folder, &path)?;
            return Ok(Values::from_file(name, &file, &entry.at));
        } else if !listed.is_empty() {
            let mut items = listed
                .iter()
                .map(|it| with_references_resolved(it.spelling()));
            format!("{{{}}}", items.join(","))
        } else {
            return Ok(None);
        };
        Ok(Some(Values::set(flag, name, &text, &value.at)))
    }

    fn chart(&self, built: &Setting, folder: &Found) -> Result<ChartSource, Failure> {
        let chart = built.get("chart").text();
        let version = built.get("version").spelling();
        if chart.starts_with("oci://") {
            return self.scope.remote_chart(Remote::new(chart, "", version));
        }
        let is_local = chart.starts_with('.') || folder.join(chart).real.exists();
        let (alias, name) = match chart.split_once('/') {
            Some(parts) if !is_local => parts,
            _ => {
                return self
                    .scope
                    .local_chart(&self.scope.context.repositories.open(folder, chart)?);
            }
        };
        let repository = self
            .value
            .get("repositories")
            .and_then(|all| all.items().iter().find(|it| it.str_at("name") == alias));
        let url = repository.map_or(format!("@{alias}"), |it| it.str_at("url").to_owned());
        self.scope.remote_chart(Remote::new(&url, name, version))
    }
}
