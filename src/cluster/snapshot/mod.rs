//! Reads `--nodes` files into a cluster.

mod parse;
mod pieces;

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};

use super::node_groups::{eksctl, terraform};
use super::{Cluster, Prepared, Unread};
use crate::model::{
    Kind, LISTED_KINDS, Metadata, Object, SERVER_VERSION, SNAPSHOT_VERSION, UNREAD,
};
use crate::source;
use crate::text::{Str, printable};

/// The format that `afflint snapshot` writes, and the newest that is read.
pub const VERSION: u32 = 2;

const HOW_TO_MAKE_ONE: &str = "help: make one with `afflint snapshot --output cluster.json` or `kubectl get nodes -o json > nodes.json`";

/// Adds the objects of every file to `cluster`; where two define one object, the later wins. `-` is standard input.
pub fn load(paths: &[PathBuf], mut cluster: Cluster) -> Result<Cluster> {
    for path in paths {
        read(path, &mut cluster).map_err(|cause| {
            let (what, help) = match cause.downcast_ref() {
                Some(terraform::Unreadable(_)) => ("Terraform's output", terraform::HOW_TO_SHOW),
                None => ("the snapshot", HOW_TO_MAKE_ONE),
            };
            let cause = cause.to_string();
            anyhow!(
                "cannot read {what} {}: {}\n{help}",
                name(path),
                printable(&cause)
            )
        })?;
    }
    // One file may supply a kind that the maker of another was not allowed to list.
    let catalog = &cluster.catalog;
    cluster
        .unread
        .retain(|unread| unread.name.is_some() || catalog.names(unread.kind).next().is_none());
    if cluster.nodes.all().is_empty() && cluster.pool_count() == 0 {
        let names: Vec<_> = paths.iter().map(|path| name(path)).collect();
        bail!(
            "the snapshot {} holds no Node and no NodePool\n{HOW_TO_MAKE_ONE}",
            names.join(", ")
        );
    }
    Ok(cluster)
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

fn name(path: &Path) -> String {
    if is_stdin(path) {
        "on standard input".into()
    } else {
        printable(&path.to_string_lossy()).into_owned()
    }
}

fn read(path: &Path, cluster: &mut Cluster) -> Result<()> {
    let input = Input::open(path)?;
    let file = path.to_string_lossy();
    let mut head = Vec::new();
    input.append(0..input.length().min(terraform::HEAD), &mut head)?;
    if terraform::begins(&head) {
        let groups = &mut Arc::make_mut(&mut cluster.catalog).node_groups;
        return Ok(terraform::read(&file, &head, || input.into_text(), groups)?);
    }
    if let Some(extended) = pieces::read(&input, cluster) {
        *cluster = extended;
        return Ok(());
    }
    let text = input.into_text()?;
    if eksctl::may_be_in(&text) {
        eksctl::read(
            &file,
            &text,
            &mut Arc::make_mut(&mut cluster.catalog).node_groups,
        )?;
    }
    let mut batch = Batch::default();
    parse::whole(&text, &mut |object| batch.push(object))?;
    batch.unknown_kinds.retain(|kind| kind != eksctl::KIND);
    batch.add_to(cluster)
}

/// A UTF-8 file stays on disk, so that it can be read a piece at a time.
enum Input<'a> {
    File { path: &'a Path, length: usize },
    Text(String),
}

impl<'a> Input<'a> {
    fn open(path: &'a Path) -> Result<Self> {
        if is_stdin(path) {
            let mut bytes = Vec::new();
            io::stdin().lock().read_to_end(&mut bytes)?;
            return decode(bytes).map(Self::Text);
        }
        let metadata = fs::metadata(path)?;
        ensure!(!metadata.is_dir(), "it is a folder");
        let length = usize::try_from(metadata.len())?;
        let file = Self::File { path, length };
        let mut start = Vec::new();
        if metadata.is_file() {
            file.append(0..length.min(2), &mut start)?;
        }
        let is_plain = !start.is_empty() && start.iter().all(|byte| matches!(byte, 1..0x80));
        if is_plain {
            Ok(file)
        } else {
            file.into_text().map(Self::Text)
        }
    }

    fn length(&self) -> usize {
        match self {
            Self::File { length, .. } => *length,
            Self::Text(text) => text.len(),
        }
    }

    fn append(&self, range: Range<usize>, buffer: &mut Vec<u8>) -> io::Result<()> {
        match self {
            Self::File { path, .. } => {
                let mut file = File::open(path)?;
                file.seek(SeekFrom::Start(range.start as u64))?;
                buffer.reserve(range.len());
                let length = file.take(range.len() as u64).read_to_end(buffer)?;
                if length == range.len() {
                    Ok(())
                } else {
                    Err(io::ErrorKind::UnexpectedEof.into())
                }
            }
            Self::Text(text) => {
                buffer.extend_from_slice(&text.as_bytes()[range]);
                Ok(())
            }
        }
    }

    fn into_text(self) -> Result<String> {
        match self {
            Self::File { path, .. } => decode(fs::read(path)?),
            Self::Text(text) => Ok(text),
        }
    }
}

fn decode(bytes: Vec<u8>) -> Result<String> {
    ensure!(
        !bytes.starts_with(&[0x1f, 0x8b]),
        "it is compressed; unpack it, or pipe it to `--nodes -`"
    );
    source::decode(bytes).map_err(|cause| anyhow!("{cause}"))
}

/// Objects made ready for the index, which is work that needs no lock on the cluster.
#[derive(Default)]
struct Batch {
    objects: Vec<Prepared>,
    lists: Vec<Metadata>,
    unknown_kinds: Vec<Str>,
    newest_pod: Str,
}

impl Batch {
    fn push(&mut self, object: Object) {
        // The API server writes every time in UTC, so the later one sorts last.
        if let Object::Pod(pod) = &object
            && pod.metadata.creation_timestamp > self.newest_pod
        {
            self.newest_pod = pod.metadata.creation_timestamp.clone();
        }
        match object {
            Object::Unknown(kind) => self.unknown_kinds.push(kind),
            Object::List(metadata) => self.lists.push(Metadata::clone(&metadata)),
            object => self
                .objects
                .push(Prepared::new(object, self.objects.last())),
        }
    }

    fn add_to(self, cluster: &mut Cluster) -> Result<()> {
        cluster.passed_over.extend(self.unknown_kinds);
        cluster.newest_pod = self.newest_pod.max(cluster.newest_pod.clone());
        for list in &self.lists {
            check_version(list)?;
            if let Some(version) = list.annotations.get(SERVER_VERSION) {
                cluster.state_version(version);
            }
            for kind in entries(list, LISTED_KINDS).filter_map(|name| Kind::of("", name)) {
                cluster.mark_listed(kind);
            }
            cluster
                .unread
                .extend(entries(list, UNREAD).filter_map(Unread::parse));
        }
        for object in self.objects {
            cluster.insert(object);
        }
        Ok(())
    }
}

/// The entries of an annotation that separates them by commas.
fn entries<'a>(list: &'a Metadata, annotation: &str) -> impl Iterator<Item = &'a str> {
    let text = list.annotations.get(annotation);
    text.into_iter()
        .flat_map(|text| text.split(','))
        .map(str::trim)
}

fn check_version(list: &Metadata) -> Result<()> {
    match list.annotations.get(SNAPSHOT_VERSION) {
        Some(version)
            if !version
                .parse()
                .is_ok_and(|number: u32| (1..=VERSION).contains(&number)) =>
        {
            bail!(
                "its format is version {version}, and this afflint reads up to version {VERSION}; upgrade afflint"
            )
        }
        _ => Ok(()),
    }
}
