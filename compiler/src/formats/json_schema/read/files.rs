//! The files that a schema refers to. Only its own folder and those below it are ever read.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::uri;
use crate::error::Error;
use crate::formats::json_schema::report::Place;
use crate::json::{Document, Value};
use crate::limits::{self, Budget};
use crate::source::Source;

/// File 0 is the one being compiled; the others are numbered from 1.
#[derive(Default)]
pub(crate) struct Files {
    others: Vec<(Source, Document)>,
    /// For a file and an address in it: the file there, or why it cannot be read.
    links: FxHashMap<(usize, String), Result<usize, Error>>,
}

impl Files {
    /// Reads every file that some `$ref` names. One that is missing or damaged is an error only
    /// when the reference is followed.
    pub fn gather(source: &Source, schema: Value<'_>, budget: &Budget) -> Result<Self, Error> {
        let mut files = Self::default();
        let Some(path) = source.path().and_then(|path| path.canonicalize().ok()) else {
            return Ok(files);
        };
        let top = path.parent().unwrap_or(&path).to_owned();
        let mut known = FxHashMap::from_iter([(path.clone(), Ok(0))]);
        let mut queue = vec![(0, path, addresses(schema))];
        let mut bytes = 0;
        while let Some((from, path, wanted)) = queue.pop() {
            for (address, relative) in wanted {
                budget.spend(1_000)?;
                let Some(target) = find(&path, &relative, &top) else { continue };
                let link = known.entry(target).or_insert_with_key(|target| {
                    let shown = source.path().and_then(Path::parent).unwrap_or(&top);
                    let shown = shown.join(target.strip_prefix(&top).unwrap_or(target));
                    let source = source.read_referenced(shown, &budget.limits)?;
                    bytes += source.text().len() as u64;
                    let document = Document::parse(&source, budget)?;
                    queue.push((
                        files.others.len() + 1,
                        target.clone(),
                        addresses(document.root()),
                    ));
                    files.others.push((source, document));
                    Ok(files.others.len())
                });
                files.links.insert((from, address), link.clone());
                let what = "the size of the files that the schema refers to";
                limits::check("source_bytes", budget.limits.source_bytes, bytes, what)?;
            }
        }
        Ok(files)
    }

    /// The root schema of each file, given that of file 0.
    pub fn roots<'a>(&'a self, source: &'a Source, schema: Value<'a>) -> Vec<Place<'a>> {
        let others = self.others.iter().map(|(source, document)| (source, document.root()));
        let all = [(source, schema)].into_iter().chain(others);
        all.enumerate().map(|(file, (source, value))| Place { file, source, value }).collect()
    }

    pub(super) fn link(&self, from: usize, address: &str) -> Option<Result<usize, Error>> {
        self.links.get(&(from, address.to_owned())).cloned()
    }
}

/// Each address in a document that may be a file, with its path from the document's folder.
fn addresses(schema: Value<'_>) -> Vec<(String, String)> {
    let id = ["$id", "id"].iter().find_map(|name| schema.get(name)?.as_str());
    let published_folder = id.and_then(|id| Some(&id[..=id.rfind('/')?]));
    let address = |value: Value<'_>| {
        let (address, _) =
            uri::split_fragment(value.as_str().filter(|_| value.name() == Some("$ref"))?);
        let is_absolute = uri::has_scheme(address);
        let relative = if is_absolute { address.strip_prefix(published_folder?)? } else { address };
        (!relative.is_empty()).then(|| (address.to_owned(), uri::decode(relative)))
    };
    schema.document().values().filter_map(address).collect()
}

/// The real path of the plain file at `relative` from the file `from`, if that is under `top`.
fn find(from: &Path, relative: &str, top: &Path) -> Option<PathBuf> {
    // A path with a root or a drive could name a network share, which even a look would contact.
    let is_relative = !Path::new(relative).has_root() && !relative.contains(':');
    let path = is_relative.then(|| from.parent()?.join(relative).canonicalize().ok())??;
    (path.starts_with(top) && path.is_file()).then_some(path)
}
