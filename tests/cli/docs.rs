//! The docs' worked examples print what they show, and their links lead somewhere.

use std::fs;
use std::path::PathBuf;

use crate::common::{Sandbox, in_repository};

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(in_repository("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    pages
        .chain(["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(in_repository))
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

#[test]
fn each_console_example_prints_what_it_shows() {
    let examples = run_examples(
        pages()
            .into_iter()
            .filter(|(page, _)| !page.ends_with("inputs.md")),
    );
    assert!(examples >= 6, "{examples}");
}

#[test]
#[ignore = "needs helm and kustomize"]
fn each_gitops_example_prints_what_it_shows() {
    assert_eq!(
        run_examples(
            pages()
                .into_iter()
                .filter(|(page, _)| page.ends_with("inputs.md"))
        ),
        3
    );
}

/// Returns how many there were. In a `console` block, `...` on a line of its own stands for any lines.
fn run_examples(pages: impl Iterator<Item = (PathBuf, String)>) -> usize {
    let (sandbox, mut examples) = (Sandbox::new(), 0);
    for folder in [
        "testdata/demo",
        "testdata/flux",
        "testdata/argocd",
        "testdata/pools",
    ] {
        sandbox.copy(folder, folder);
    }
    for (page, text) in pages {
        for block in text.split("```console\n$ afflint ").skip(1) {
            let (arguments, shown) = block.split("```").next().unwrap().split_once('\n').unwrap();
            let printed = sandbox.run(arguments).stdout;
            shown.split("...\n").fold(&*printed, |rest, part| {
                let found = rest.split_once(part);
                found
                    .unwrap_or_else(|| {
                        panic!(
                            "{} shows\n{part}\nwhich is not in\n{printed}",
                            page.display()
                        )
                    })
                    .1
            });
            examples += 1;
        }
    }
    examples
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    for (page, text) in pages() {
        let links = text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            assert!(target.exists(), "{}: {link}", page.display());
            let is_there = anchor.is_empty()
                || anchors(&fs::read_to_string(target).unwrap()).any(|own| own == anchor);
            assert!(is_there, "{}: {link}", page.display());
        }
    }
}

/// As GitHub makes them from headings.
fn anchors(page: &str) -> impl Iterator<Item = String> {
    page.lines()
        .filter(|line| line.starts_with('#'))
        .map(|heading| {
            let words = heading
                .trim_start_matches('#')
                .trim()
                .to_lowercase()
                .replace(' ', "-");
            words.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
        })
}
