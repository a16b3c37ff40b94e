//! The files that a schema refers to. Only its own folder and those below it are ever read.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::scopes::Scopes;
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
    /// The address of each file. A text that is in no file has none.
    addresses: Vec<Rc<str>>,
    /// For a file and an absolute address in it: the file there, or why it cannot be read.
    links: FxHashMap<(usize, Rc<str>), Result<usize, Error>>,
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
        files.addresses.push(uri::of_file(&path));
        let mut queue = vec![(0, path, referenced(schema, files.address(0), budget)?)];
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
                    let address = uri::of_file(target);
                    let wanted = referenced(document.root(), address.clone(), budget)?;
                    queue.push((files.others.len() + 1, target.clone(), wanted));
                    files.addresses.push(address);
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

    pub(super) fn address(&self, file: usize) -> Rc<str> {
        self.addresses.get(file).cloned().unwrap_or_else(|| "text:/schema".into())
    }

    pub(super) fn link(&self, from: usize, address: &Rc<str>) -> Option<Result<usize, Error>> {
        self.links.get(&(from, address.clone())).cloned()
    }
}

/// Each address that the file at `address` refers to, if it may be a file, with its path from
/// that file's folder.
fn referenced(
    root: Value<'_>,
    address: Rc<str>,
    budget: &Budget,
) -> Result<Vec<(Rc<str>, String)>, Error> {
    let (mut references, mut stack) = (Vec::new(), vec![root]);
    while let Some(value) = stack.pop() {
        stack.extend(value.children());
        let text = value.as_str().filter(|_| value.name() == Some("$ref"));
        let written = text.map(|text| uri::split_fragment(text).0).filter(|it| !it.is_empty());
        references.extend(written.map(|written| (value, written)));
    }
    if references.is_empty() {
        return Ok(Vec::new());
    }
    let scopes = Scopes::new(root, address.clone(), budget, drop)?;
    // A file with an address on a server has its neighbours where that server has them.
    let id = ["$id", "id"].iter().find_map(|name| root.get(name)?.as_str()).unwrap_or("");
    let is_published = uri::has_scheme(id) || id.starts_with('/');
    let origin = if is_published {
        uri::resolve(&address, uri::split_fragment(id).0)
    } else {
        address.clone()
    };
    let mut found = Vec::new();
    for (keyword, written) in references {
        let base = scopes.base(keyword);
        budget.spend(200 + base.len() + written.len())?;
        // An `id` of a draft that the file does not state is no base, but says where it is.
        let from = if base == address && !uri::has_scheme(written) { &address } else { &origin };
        let target = uri::resolve(&base, written);
        found.extend(uri::path_between(from, &target).map(|path| (target, path)));
    }
    Ok(found)
}

/// The real path of the plain file at `relative` from the file `from`, if that is under `top`.
fn find(from: &Path, relative: &str, top: &Path) -> Option<PathBuf> {
    // A path with a root or a drive could name a network share, which even a look would contact.
    let is_relative = !Path::new(relative).has_root() && !relative.contains(':');
    let path = is_relative.then(|| from.parent()?.join(relative).canonicalize().ok())??;
    (path.starts_with(top) && path.is_file()).then_some(path)
}
