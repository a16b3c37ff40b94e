//! Checks one grammar: by itself, against its examples, and with each of its tokenizers.

use super::{Entry, Example, Project};
use crate::check::{self, Extras};
use crate::cli::report::{Finding, Severity};
use crate::cli::{Status, describe, input};
use crate::error::{Error, ErrorKind, Findings, Location};
use crate::source::Span;
use crate::{CompileOptions, Recognizer, Source, Verdict};

#[derive(Default)]
pub(crate) struct Checked {
    pub findings: Vec<Finding>,
    pub was_read: bool,
    /// How many were judged.
    pub examples: usize,
    could_not_run: bool,
}

impl Checked {
    pub fn failure(error: Error) -> Self {
        let mut checked = Self::default();
        checked.add_error(error);
        checked
    }

    fn add_error(&mut self, error: Error) {
        // A grammar that is past a limit has been judged: it is too large.
        let is_judged = matches!(error.kind(), ErrorKind::Limit { .. });
        self.could_not_run |= Status::of(&error) == Status::CouldNotRun && !is_judged;
        self.findings.extend(error.into_all().into_iter().map(Finding::from));
    }

    pub fn status(&self) -> Status {
        let failed = Status::failed_if(self.findings.iter().any(Finding::is_error));
        if self.could_not_run { Status::CouldNotRun } else { failed }
    }
}

/// The text of an example, and the file that holds it unless `cfgzip.toml` does.
struct Text<'a> {
    example: &'a Example,
    file: Option<String>,
    bytes: Vec<u8>,
}

pub(crate) fn check(project: &Project, entry: &Entry, options: &CompileOptions) -> Checked {
    let source = match input::read_grammar(&entry.path, &options.limits) {
        Ok(source) => source,
        Err(error) if error.kind() == ErrorKind::Io => return Checked::failure(error),
        Err(error) => {
            return Checked::failure(error.at(input::locate(&input::name(&entry.path), b"", 0)));
        }
    };
    let options = &mut options.clone();
    input::assume_tool_format(&source, &mut options.grammar);
    let mut checked = Checked { was_read: true, ..Checked::default() };
    let mut texts = Vec::new();
    for example in &entry.examples {
        read_example(project, example, &mut texts).unwrap_or_else(|error| checked.add_error(error));
    }
    let accepted = texts.iter().filter(|text| text.example.accepted).map(|text| &text.bytes[..]);
    let coverage = entry.checks.coverage.then(|| accepted.collect());
    let mut findings = Findings::default();
    let extras = Extras { portable: entry.checks.portable, coverage };
    let recognizer = check::check(&source, options, &extras, &mut findings);
    findings.errors.into_iter().for_each(|error| checked.add_error(error));
    checked.findings.extend(findings.warnings.into_iter().map(Finding::from));

    if let Some(recognizer) = recognizer {
        checked.examples = texts.len();
        for text in &texts {
            match judge(&recognizer, text, &source, project) {
                Ok(finding) => checked.findings.extend(finding),
                Err(error) => checked.add_error(error.at(text.locate(project, 0))),
            }
        }
        for name in &entry.tokenizers {
            compile_for(name, &source, project, entry, options, &mut checked);
        }
    }

    let whole_file = source.locate(Span::default());
    let findings = checked.findings.drain(..).filter_map(|found| entry.checks.levels.apply(found));
    let mut findings: Vec<_> = findings.collect();
    for finding in findings.iter_mut().filter(|finding| finding.name != "tokenizer") {
        finding.location.get_or_insert_with(|| whole_file.clone());
    }
    findings.sort_by_key(|finding| {
        finding
            .location
            .as_ref()
            .map(|at| (at.file != source.name(), at.file.clone(), at.line, at.column))
    });
    Checked { findings, ..checked }
}

fn read_example<'a>(
    project: &Project,
    example: &'a Example,
    texts: &mut Vec<Text<'a>>,
) -> Result<(), Error> {
    if !example.is_glob {
        texts.push(Text { example, file: None, bytes: example.written.clone().into() });
        return Ok(());
    }
    for path in project.glob(&example.written, example.span)? {
        let bytes = input::read_text(&path, &project.limits)?;
        texts.push(Text { example, file: Some(input::name(&path)), bytes });
    }
    Ok(())
}

impl Text<'_> {
    fn locate(&self, project: &Project, offset: usize) -> Location {
        match &self.file {
            Some(file) => input::locate(file, &self.bytes, offset),
            None => project.config.locate(self.example.span),
        }
    }
}

fn judge(
    recognizer: &Recognizer,
    text: &Text<'_>,
    source: &Source,
    project: &Project,
) -> Result<Option<Finding>, Error> {
    let (grammar, at) = (source.name(), |offset| Some(text.locate(project, offset)));
    Ok(Some(match (recognizer.judge(&text.bytes)?, text.example.accepted) {
        (Verdict::Accepted, true) | (Verdict::Rejected { .. }, false) => return Ok(None),
        (Verdict::Accepted, false) => {
            let message = format!("{grammar} accepts this example, but should reject it");
            Finding::error("example-accepted", message, at(0))
        }
        (Verdict::Rejected { offset, expected, could_end }, true) => {
            let reason = describe::rejection(&text.bytes, offset, &expected, could_end);
            let message = format!("{grammar} rejects this example at byte {offset}: {reason}");
            let help = describe::rejection_help(&text.bytes, offset, could_end);
            Finding { help, ..Finding::error("example-rejected", message, at(offset)) }
        }
        (Verdict::Undecided { offset }, _) => Finding {
            severity: Severity::Warning,
            help: Some(describe::UNDECIDED_HELP.into()),
            ..Finding::error("undecided-example", describe::UNDECIDED, at(offset))
        },
    }))
}

fn compile_for(
    tokenizer: &str,
    source: &Source,
    project: &Project,
    entry: &Entry,
    options: &CompileOptions,
    checked: &mut Checked,
) {
    let vocabulary = match project.tokenizers[tokenizer].vocabulary() {
        Ok(vocabulary) => vocabulary,
        Err(error) => return checked.add_error(error),
    };
    let artifact = match crate::compile(source, vocabulary, options) {
        Ok(artifact) => artifact,
        Err(error) => return checked.add_error(error),
    };
    let warnings = check::warnings(&artifact, source, vocabulary, options);
    checked.findings.extend(warnings.into_iter().map(Finding::from));
    let mut budget = |name, what, limit: Option<usize>, measure: &dyn Fn() -> usize| {
        if let Some((limit, amount)) =
            limit.map(|limit| (limit, measure())).filter(|(limit, amount)| amount > limit)
        {
            let message = format!(
                "with {tokenizer}, the artifact has {amount} {what}, over the budget of {limit}"
            );
            checked.findings.push(Finding::error(name, message, None));
        }
    };
    budget("too-many-classes", "classes", entry.checks.max_classes, &|| {
        artifact.tables().class_count()
    });
    budget("artifact-too-large", "bytes", entry.checks.max_artifact_bytes, &|| {
        artifact.to_bytes(entry.compress).len()
    });
}
