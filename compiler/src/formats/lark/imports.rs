//! Finds the file that an `%import` names. Only the grammar's folder and those below it are read.

use std::path::{Path, PathBuf};

use super::reader::{File, Reader};
use crate::error::{Error, ErrorKind};
use crate::limits;
use crate::source::Span;

/// The real path of the module that `path` spells, as in `.lib.terms`.
pub(super) fn find(reader: &Reader<'_, '_>, path: &[Span]) -> Result<PathBuf, Error> {
    let names = path.iter().map(|&span| reader.slice(span)).filter(|&name| name != ".");
    let relative = PathBuf::from_iter(names).with_extension("lark");
    let importer = reader.place(path[0]).0;
    let (Some(own), Some(importer)) = (reader.files[0].source.path(), importer.path()) else {
        let message = "only `common` and `unicode` can be imported by a grammar that is no file";
        return Err(Error::new(ErrorKind::Unsupported, message)
            .with_help("write `%import common.NAME`, or copy the definitions into this grammar"));
    };
    let found = folder(importer).and_then(|folder| folder.join(&relative).canonicalize().ok());
    let is_inside = |found: &PathBuf| folder(own).is_some_and(|top| found.starts_with(top));
    found.filter(|found| is_inside(found) && found.is_file()).ok_or_else(|| {
        let message = format!("there is no `{}` in the grammar's folder", relative.display());
        Error::new(ErrorKind::UndefinedRule, message)
            .with_help("of Lark's own modules, `common` and `unicode` can be imported")
    })
}

fn folder(file: &Path) -> Option<PathBuf> {
    Some(file.canonicalize().ok()?.parent()?.to_owned())
}

/// Adds a file that [`find`] has found for the import at `span`, and returns the span of its text.
pub(super) fn open(reader: &mut Reader<'_, '_>, real: &Path, span: Span) -> Result<Span, Error> {
    let (own, limits) = (reader.files[0].source, &reader.context.budget.limits);
    // Messages name the file as they name the grammar, and not by its real path.
    let below =
        own.path().and_then(|own| Some(own.parent()?.join(real.strip_prefix(folder(own)?).ok()?)));
    let source = own.read_referenced(below.unwrap_or_else(|| real.to_owned()), limits)?;
    let last = reader.files[reader.files.len() - 1];
    let offset = last.offset + last.source.text().len() + 1;
    let end = offset + source.text().len();
    let what = "the size of the grammar with the files that it imports";
    limits::check("source_bytes", limits.source_bytes, end as u64, what)?;
    let import = Some(reader.at_home(span));
    reader.files.push(File { source: reader.imported.alloc(source), offset, import });
    Ok(Span { start: offset, end })
}
