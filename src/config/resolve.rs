//! Checks what is written, and turns it into what the rest of the program uses.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use globset::{GlobBuilder, GlobMatcher};

use super::injection::WrittenInjection;
use super::node_pool::NodePool;
use super::problem::{Problem, suggestion};
use super::written::{self, Several};
use super::{Config, Target};
use crate::diagnostic::Severity;
use crate::engine::{Ignore, Suppression};
use crate::lint::registry::{self, RULES};
use crate::model::Pool;
use crate::paths;
use crate::policy::{Expression, Policy};
use crate::simulation::{Growth, Settings};
use crate::source::{Field, Origin};
use crate::text::Str;

pub fn config(mut written: written::File, file: &Path) -> Result<Config, Problem> {
    let root = paths::folder_of(file);
    let sources = written
        .sources
        .iter()
        .map(|(url, path)| source(url, path, root))
        .collect::<Result<_, _>>()?;
    let whole_folder = Target {
        paths: vec![root.into()],
        sources,
        ..Target::default()
    };
    let base = target(
        written.take_top_level(),
        Field::default(),
        &whole_folder,
        root,
    )?;
    unique_names(
        "targets",
        written
            .targets
            .iter()
            .map(|target| target.name.as_deref().unwrap_or_default()),
    )?;
    unique_names(
        "policies",
        written.policies.iter().map(|policy| policy.name.as_str()),
    )?;
    let policies = each(written.policies, Field::of("policies"), policy)?;
    let rules: Vec<_> = RULES
        .iter()
        .map(|rule| &*rule.name)
        .chain(policies.iter().map(|policy| &*policy.name))
        .collect();
    let severity = |(name, level): (&String, &written::Level)| {
        Ok((
            rule(name, Field::of("rules").key(name), &rules)?,
            level.severity(),
        ))
    };
    let suppression = Suppression {
        severities: written
            .rules
            .iter()
            .map(severity)
            .collect::<Result<_, Problem>>()?,
        ignores: each(written.ignore, Field::of("ignore"), |entry, field| {
            ignore(entry, field, &rules)
        })?,
        distrusts_manifests: written.ignore_annotation == Some(false),
        root: root.into(),
        baseline: None,
    };
    Ok(Config {
        file: Some(file.into()),
        targets: each(written.targets, Field::of("targets"), |entry, field| {
            target(entry, field, &base, root)
        })?,
        excludes: each(written.exclude.0, Field::of("exclude"), |pattern, field| {
            glob(&pattern, field, true).map(|_| pattern)
        })?,
        fail_on: written.fail_on,
        baseline: written.baseline.map(|path| rooted(&path, root)),
        custom_resources: written.custom_resources,
        argo_clusters: written.argo_clusters.into_iter().map(Into::into).collect(),
        base,
        suppression,
        policies,
    })
}

fn each<T, U>(
    items: Vec<T>,
    list: Field,
    resolve: impl Fn(T, Field) -> Result<U, Problem>,
) -> Result<Vec<U>, Problem> {
    items
        .into_iter()
        .enumerate()
        .map(|(index, item)| resolve(item, list.clone().index(index)))
        .collect()
}

fn unique_names<'a>(list: &str, names: impl Iterator<Item = &'a str>) -> Result<(), Problem> {
    let mut seen = rustc_hash::FxHashSet::default();
    for (index, name) in names.enumerate() {
        let field = Field::of(list).index(index).key("name");
        if name.is_empty() {
            return Err(Problem::at(field, "a name is needed"));
        }
        if !seen.insert(name) {
            return Err(Problem::at(
                field,
                format!("`{name}` is the name of an earlier entry"),
            ));
        }
    }
    Ok(())
}

fn rooted(path: &Path, root: &Path) -> PathBuf {
    if path.is_absolute() {
        path.into()
    } else {
        paths::relative(&root.join(path), Path::new("."))
    }
}

/// A path, or what it matches if it is a pattern.
fn expanded(path: &Path, field: Field, root: &Path) -> Result<Vec<PathBuf>, Problem> {
    let pattern = path.to_string_lossy();
    if !paths::is_pattern(&pattern) || root.join(path).exists() {
        return Ok(vec![rooted(path, root)]);
    }
    let found =
        paths::matching(root, &pattern).map_err(|error| Problem::at(field, error.to_string()))?;
    if found.is_empty() {
        // Like any missing path, it stops only a run that needs it.
        return Ok(vec![rooted(path, root)]);
    }
    Ok(found
        .iter()
        .map(|path| rooted(Path::new(path), root))
        .collect())
}

fn source(url: &str, path: &Path, root: &Path) -> Result<(String, PathBuf), Problem> {
    if url.is_empty() || path.as_os_str().is_empty() {
        return Err(Problem::at(
            Field::of("sources").key(url),
            "needs a URL and a folder",
        ));
    }
    Ok((url.into(), rooted(path, root)))
}

fn target(
    written: written::Target,
    field: Field,
    base: &Target,
    root: &Path,
) -> Result<Target, Problem> {
    let files = |own: Option<Several<PathBuf>>, inherited: &Vec<PathBuf>| {
        own.map_or_else(
            || inherited.clone(),
            |own| own.0.iter().map(|path| rooted(path, root)).collect(),
        )
    };
    let names = |own: Option<Several<Str>>, inherited: &Vec<Str>| {
        own.map_or_else(|| inherited.clone(), |own| own.0)
    };
    let paths = match written.paths {
        Some(own) => each(own.0, field.clone().key("paths"), |path, field| {
            expanded(&path, field, root)
        })?
        .concat(),
        None => base.paths.clone(),
    };
    // Either one says which cluster it is, and so replaces both of the top level's.
    let (nodes, context) = match (written.nodes, written.context) {
        (Some(_), Some(_)) => return Err(Problem::at(field.key("context"), "contradicts `nodes`")),
        (None, None) => (base.nodes.clone(), base.context.clone()),
        (nodes, context) => (files(nodes, &Vec::new()), context),
    };
    let inherited = &base.settings;
    let growth = match (written.autoscaled, written.fixed_nodes) {
        (Some(true), Some(true)) => {
            return Err(Problem::at(
                field.key("fixedNodes"),
                "contradicts `autoscaled`",
            ));
        }
        (Some(true), _) => Growth::Autoscaled,
        (_, Some(true)) => Growth::Fixed,
        (None, None) => inherited.growth,
        _ => Growth::Inferred,
    };
    let settings = Settings {
        kube_version: None,
        growth,
        injections: match written.injections {
            Some(own) => each(
                own,
                field.clone().key("injections"),
                WrittenInjection::resolve,
            )?,
            None => inherited.injections.clone(),
        },
        pools_at: match written.node_pools {
            Some(_) => Origin::default().at(field.clone().key("nodePools")),
            None => inherited.pools_at.clone(),
        },
        pools: written.node_pools.map_or_else(
            || Ok(inherited.pools.clone()),
            |own| pools(own, field.key("nodePools")),
        )?,
        dedicated_taints: names(written.dedicated_taints, &inherited.dedicated_taints),
        admission_plugins: written
            .admission_plugins
            .map(|own| own.0)
            .or_else(|| inherited.admission_plugins.clone()),
        feature_gates: names(written.feature_gates, &inherited.feature_gates),
        schedulers: names(written.schedulers, &inherited.schedulers),
        ..Settings::default()
    };
    Ok(Target {
        name: written.name,
        paths,
        named: Vec::new(),
        nodes,
        context,
        release_name: written.release_name.or_else(|| base.release_name.clone()),
        cluster: written.cluster.or_else(|| base.cluster.clone()),
        sources: base.sources.clone(),
        api_versions: names(written.api_versions, &base.api_versions),
        namespace: written.namespace.or_else(|| base.namespace.clone()),
        values: files(written.values, &base.values),
        settings,
    })
}

fn pools(written: Vec<NodePool>, field: Field) -> Result<Vec<Arc<Pool>>, Problem> {
    each(written, field, |pool, field| {
        pool.resolve(field).map(Arc::new)
    })
}

fn rule(name: &str, field: Field, known: &[&str]) -> Result<Str, Problem> {
    if known.contains(&name) {
        return Ok(name.into());
    }
    let hint = suggestion(name, known.iter().copied())
        .unwrap_or_else(|| "`afflint rules` lists them".into());
    Err(Problem::at(field, format!("unknown rule `{name}`; {hint}")))
}

fn ignore(written: written::Ignore, field: Field, known: &[&str]) -> Result<Ignore, Problem> {
    if written.workload.is_none() && written.file.is_none() {
        return Err(Problem::at(
            field,
            "needs `workload` or `file`; to silence a rule everywhere, set it `off` under `rules`",
        ));
    }
    let key = |key| field.clone().key(key);
    let rules = written.rules.map(|rules| {
        each(rules.0, key("rules"), |name, field| {
            rule(&name, field, known)
        })
    });
    Ok(Ignore {
        workload: written
            .workload
            .map(|pattern| workload_glob(&pattern, key("workload")))
            .transpose()?,
        file: written
            .file
            .map(|pattern| {
                glob(
                    pattern.trim_start_matches("./").trim_end_matches('/'),
                    key("file"),
                    true,
                )
            })
            .transpose()?,
        rules: rules.transpose()?,
    })
}

fn workload_glob(pattern: &str, field: Field) -> Result<GlobMatcher, Problem> {
    match pattern.split('/').collect::<Vec<_>>()[..] {
        [_] => Err(Problem::at(
            field,
            format!("`{pattern}` is neither KIND/NAME nor KIND/NAMESPACE/NAME"),
        )),
        [kind, name] => glob(&format!("{kind}/*/{name}"), field, false),
        _ => glob(pattern, field, false),
    }
}

fn glob(pattern: &str, field: Field, of_files: bool) -> Result<GlobMatcher, Problem> {
    let glob = GlobBuilder::new(pattern)
        .literal_separator(of_files)
        .case_insensitive(!of_files)
        .build();
    glob.map(|glob| glob.compile_matcher())
        .map_err(|error| Problem::at(field, error.to_string()))
}

fn policy(written: written::Policy, field: Field) -> Result<Policy, Problem> {
    let written::Policy {
        name,
        applies,
        require,
        message,
        severity,
    } = written;
    let refuse = |key, problem: String| Problem::at(field.clone().key(key), problem);
    if registry::find(&name).is_some() {
        return Err(refuse("name", format!("`{name}` is a built-in rule")));
    }
    // The name has to fit in `afflint/ignore: a,b` and in `# afflint: ignore[a]`.
    if !name
        .chars()
        .all(|c| c.is_alphanumeric() || "-_./".contains(c))
    {
        return Err(refuse(
            "name",
            format!("`{name}` may hold only letters, digits and - _ . /"),
        ));
    }
    if message.trim().is_empty() {
        return Err(refuse("message", "a message is needed".into()));
    }
    let compile = |key, source: &str| {
        Expression::compile(source).map_err(|cause| {
            refuse(
                key,
                format!("the policy `{name}` does not compile: {cause}"),
            )
        })
    };
    Ok(Policy {
        applies: applies
            .map(|source| compile("match", &source))
            .transpose()?,
        require: compile("require", &require)?,
        message: message.split_whitespace().collect::<Vec<_>>().join(" "),
        severity: severity.unwrap_or(Severity::Error),
        name: name.into(),
    })
}
