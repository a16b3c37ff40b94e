//! A compile as the command line reports it: with a place for every warning.

use super::plain::Plain;
use super::spelling;
use crate::error::{Error, ErrorKind, Findings, Warning};
use crate::formats::{self, Context};
use crate::{Artifact, CompileOptions, Source, Vocabulary};

/// Whether `error` is a verdict on the grammar, and not a failure to reach one.
pub(crate) fn is_grammar_fault(error: &Error) -> bool {
    use ErrorKind::*;
    matches!(
        error.kind(),
        Syntax
            | UndefinedRule
            | DuplicateRule
            | EmptyLanguage
            | ImpossibleRule
            | Unsupported
            | UnknownToken
    )
}

/// The warnings of `artifact`, with a place for the one that a compile gives none.
pub(crate) fn warnings(
    artifact: &Artifact,
    source: &Source,
    vocabulary: &Vocabulary,
    options: &CompileOptions,
) -> Vec<Warning> {
    let unspellable_rule = || {
        let (budget, findings) = (&options.budget(), &mut Findings::default());
        let grammar = formats::parse(&mut Context {
            source,
            options: &options.grammar,
            budget,
            findings,
            vocabulary: None,
        })
        .ok()?;
        let rule =
            spelling::first_unspellable_rule(&Plain::new(&grammar, budget).ok()?, vocabulary)?;
        Some(source.locate(grammar.rule(rule).span))
    };
    let mut warnings = artifact.warnings().to_vec();
    for warning in warnings.iter_mut().filter(|warning| warning.name == "unspellable") {
        warning.location = warning.location.take().or_else(unspellable_rule);
    }
    warnings
}
