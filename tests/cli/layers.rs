//! Data flows one way: a module imports only from those that `docs/architecture.md` lists below it.

use std::fs;
use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

use crate::common::in_repository;

/// The modules in the first column of the page's table, from the top. One order for all of them rules out any cycle.
fn layers() -> Vec<String> {
    let page = fs::read_to_string(in_repository("docs/architecture.md")).unwrap();
    let rows = page
        .lines()
        .skip_while(|line| !line.starts_with("| In `src/`"))
        .take_while(|line| line.starts_with('|'));
    let names = rows
        .skip(2)
        .flat_map(|row| row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2));
    names.map(str::to_owned).collect()
}

/// The top-level modules that a file's code names. Its unit tests may use any.
fn imports(code: &str) -> Vec<&str> {
    let code = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let path = Regex::new(r"\bcrate::(\{[^;]*\}|\w+)").unwrap();
    let first_segment = Regex::new(r"[{,]\s*(\w+)").unwrap();
    let mut modules = Vec::new();
    for found in path
        .captures_iter(code)
        .map(|captures| captures.get(1).unwrap().as_str())
    {
        match found.starts_with('{') {
            true => modules.extend(
                first_segment
                    .captures_iter(found)
                    .map(|item| item.get(1).unwrap().as_str()),
            ),
            false => modules.push(found),
        }
    }
    modules
}

fn is_test_code(file: &Path) -> bool {
    ["tests", "fixture", "fuzzing"].contains(&file.file_stem().unwrap().to_str().unwrap())
}

#[test]
fn no_import_points_up_the_layers() {
    let (layers, source) = (layers(), in_repository("src"));
    let depth = |module: &str| {
        layers
            .iter()
            .position(|own| own == module)
            .unwrap_or_else(|| panic!("docs/architecture.md lacks `{module}`"))
    };
    let mut upward = Vec::new();
    for entry in WalkDir::new(&source).into_iter().map(Result::unwrap) {
        let file = entry.path().strip_prefix(&source).unwrap();
        if file.extension().is_none_or(|extension| extension != "rs") || is_test_code(file) {
            continue;
        }
        let module = Path::new(file.iter().next().unwrap())
            .file_stem()
            .unwrap()
            .to_str()
            .unwrap();
        if module == "lib" || module == "main" {
            continue;
        }
        let code = fs::read_to_string(entry.path()).unwrap();
        let above = imports(&code)
            .into_iter()
            .filter(|import| depth(import) < depth(module));
        upward.extend(above.map(|import| format!("{} imports {import}", file.display())));
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn imports_are_found_in_every_form() {
    let code =
        "use crate::lint::Case;\nuse crate::{paths, source};\nfn f() { crate::engine::g() }\n";
    assert_eq!(imports(code), ["lint", "paths", "source", "engine"]);
}
