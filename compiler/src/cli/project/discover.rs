//! Finding files: by a glob, or by what they look like.

use std::path::{Component, Path, PathBuf};

use crate::cli::usage;
use crate::error::{Error, ErrorKind, abridged};
use crate::formats::json_schema::wrapper::{self, Unwrapped};
use crate::json::{Document, Value};
use crate::limits::Budget;
use crate::{Format, Source};

/// Folders of other people's files, besides those whose names start with a dot.
const FOREIGN_FOLDERS: [&str; 5] = ["node_modules", "site-packages", "target", "vendor", "venv"];
const TYPES: [&str; 8] =
    ["object", "array", "string", "number", "integer", "boolean", "null", "structural_tag"];

/// The files that `pattern` matches from `folder`, in order; at least one.
pub(super) fn glob(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>, Error> {
    let literal = folder.join(pattern);
    if literal.is_file() {
        return Ok(vec![tidy(&literal)]);
    }
    let whole = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern);
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let found = glob::glob_with(&whole.to_string_lossy(), options)
        .map_err(|error| usage(format!("`{}` is not a glob: {}", abridged(pattern), error.msg)))?;
    let mut files = Vec::new();
    for path in found {
        let path = path.map_err(|error| Error::io("read", error.path(), error.error()))?;
        files.extend(path.is_file().then(|| tidy(&path)));
    }
    if files.is_empty() {
        return Err(Error::new(ErrorKind::Io, format!("no file matches `{}`", abridged(pattern)))
            .with_help("paths lead from the folder of cfgzip.toml"));
    }
    Ok(files)
}

/// `path` without its `./` parts, which GitHub does not match to a file.
pub(crate) fn tidy(path: &Path) -> PathBuf {
    path.components().filter(|part| *part != Component::CurDir).collect()
}

/// The grammar files in and below `folder`, in order. Links to folders are not followed.
pub(crate) fn grammars_in(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let (mut folders, mut files) = (vec![folder.to_owned()], Vec::new());
    while let Some(folder) = folders.pop() {
        let unreadable = |cause| Error::io("read", &folder, &cause);
        for entry in folder.read_dir().map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let (path, name) = (entry.path(), entry.file_name());
            let name = name.to_string_lossy();
            if name.starts_with('.') {
                continue;
            }
            if entry.file_type().map_err(unreadable)?.is_dir() {
                folders.extend((!FOREIGN_FOLDERS.contains(&&*name)).then_some(path));
            } else if path.is_file() && is_grammar(&path, &name) {
                files.push(tidy(&path));
            }
        }
    }
    files.sort();
    Ok(files)
}

fn is_grammar(path: &Path, name: &str) -> bool {
    match Format::of_file(name) {
        Some(Format::JsonSchema) => {
            name.to_lowercase().ends_with("schema.json") || has_schema(path)
        }
        format => format.is_some(),
    }
}

/// Most `.json` files are data or settings. One that does not parse is judged by its words, since
/// a broken schema is what a check is for.
fn has_schema(path: &Path) -> bool {
    let budget = Budget::default();
    let Ok(source) = Source::read(path, &budget.limits) else { return false };
    match Document::parse(&source, &budget) {
        Ok(document) => match wrapper::unwrap(document.root()) {
            Unwrapped::Schema(schema) => looks_like_schema(schema),
            Unwrapped::Implied(_) | Unwrapped::Quoted(_) => true,
            Unwrapped::SeveralTools(_) => false,
        },
        Err(_) => {
            let text = String::from_iter(source.text().split_ascii_whitespace());
            let words = ["\"properties\"", "\"$ref\"", "json-schema.org"].map(String::from);
            let types = TYPES.map(|name| format!("\"type\":\"{name}\""));
            words.iter().chain(&types).any(|word| text.contains(word))
        }
    }
}

fn looks_like_schema(root: Value<'_>) -> bool {
    let is_type = |value: Value<'_>| value.as_str().is_some_and(|name| TYPES.contains(&name));
    root.members().any(|(key, value)| match key {
        "$schema" => value.as_str().is_some_and(|uri| uri.contains("json-schema.org")),
        "type" => is_type(value) || value.children().any(is_type),
        "properties" | "patternProperties" | "$defs" | "definitions" => value.is_object(),
        "allOf" | "anyOf" | "oneOf" | "enum" | "structures" => value.is_array(),
        "$ref" | "const" => true,
        _ => false,
    })
}
