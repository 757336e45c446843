//! File names as other programs want them: relative, with `/`, and with no `./` or needless `..`.

use std::env;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::sync::LazyLock;

use path_clean::clean;

static HERE: LazyLock<PathBuf> = LazyLock::new(|| env::current_dir().unwrap_or_default());

static CHECKOUT: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let named = ["GITHUB_WORKSPACE", "CI_PROJECT_DIR"]
        .into_iter()
        .filter_map(env::var_os);
    named.map(PathBuf::from).find(|path| path.is_absolute())
});

/// Relative to the working directory, where the file lies within it.
pub fn from_here(file: &str) -> String {
    within(&HERE, file).unwrap_or_else(|| with_slashes(&clean(file)))
}

/// Relative to the checkout that GitHub's or GitLab's runner names, since a step may run in a folder of it.
pub fn from_checkout(file: &str) -> String {
    CHECKOUT
        .as_deref()
        .and_then(|checkout| within(checkout, file))
        .unwrap_or_else(|| from_here(file))
}

fn within(folder: &Path, file: &str) -> Option<String> {
    let absolute = clean(HERE.join(file));
    let relative = absolute.strip_prefix(folder).ok()?;
    Some(if relative.as_os_str().is_empty() {
        ".".into()
    } else {
        with_slashes(relative)
    })
}

fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(MAIN_SEPARATOR, "/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_path_is_one_path() {
        let absolute = HERE.join("k8s/web.yaml");
        for spelling in [
            "k8s/web.yaml",
            "./k8s//web.yaml",
            "k8s/prod/../web.yaml",
            absolute.to_str().unwrap(),
        ] {
            assert_eq!(from_here(spelling), "k8s/web.yaml");
        }
        assert_eq!(from_here("./../web.yaml"), "../web.yaml");
    }
}
