//! What `cfgzip check` finds in a grammar, beyond what a compile does.

mod ambiguity;
pub(crate) mod coverage;
pub(crate) mod plain;
mod rules;
mod spelling;

use self::plain::Plain;
use self::rules::Analysis;
use crate::error::{Error, ErrorKind, Findings, Warning};
use crate::formats::{self, Context, Format, gbnf};
use crate::grammar::Grammar;
use crate::limits::Budget;
use crate::show::quoted;
use crate::{Artifact, CompileOptions, Recognizer, Source, Vocabulary, automaton};

/// The analyses that are made only on request.
#[derive(Default)]
pub(crate) struct Extras<'a> {
    pub portable: bool,
    /// The accepted examples, if rules that none of them uses are to be found.
    pub coverage: Option<Vec<&'a [u8]>>,
}

/// Adds all that is wrong with a grammar to `findings`, and returns its language if it has one.
pub(crate) fn check(
    source: &Source,
    options: &CompileOptions,
    extras: &Extras<'_>,
    findings: &mut Findings,
) -> Option<Recognizer> {
    let result = analyse(source, options, extras, findings);
    result.unwrap_or_else(|error| {
        findings.errors.push(error);
        None
    })
}

fn analyse(
    source: &Source,
    options: &CompileOptions,
    extras: &Extras<'_>,
    findings: &mut Findings,
) -> Result<Option<Recognizer>, Error> {
    let budget = &options.budget();
    let is_gbnf = Format::of(source, &options.grammar) == Format::Gbnf;
    let portable = extras.portable && is_gbnf;
    let mut context = Context { source, options: &options.grammar, budget, findings };
    let grammar = formats::parse(&mut context)?;
    if portable {
        let warnings = gbnf::unportable(&context)?;
        findings.warnings.extend(warnings);
    }
    // Only GBNF keeps the shape of its rules through errors, and only if it has a start rule.
    let is_sound = findings.errors.is_empty();
    if !(is_sound || is_gbnf && gbnf::has_start(&grammar, &options.grammar)) {
        return Ok(None);
    }

    let plain = Plain::new(&grammar, budget)?;
    let analysis = Analysis::new(&plain, source);
    // What stands in for a broken piece matches nothing, or the empty string.
    let is_whole = findings.errors.iter().all(|error| error.kind() != ErrorKind::Syntax);
    let warnings = &mut findings.warnings;
    warnings.extend(analysis.unreachable_rules());
    warnings.extend(analysis.unbounded_whitespace());
    if is_whole {
        warnings.extend(analysis.endless_rules());
        warnings.extend(analysis.empty_output());
    }
    if portable {
        warnings.extend(analysis.left_recursion());
    }
    if !is_sound {
        return Ok(None);
    }
    let recognizer = Recognizer::new(source, options)?;
    warnings.extend(costly_ambiguity(&recognizer, &grammar, source, budget)?);
    if let Some(examples) = &extras.coverage {
        let mut covered = vec![false; grammar.rules.len()];
        for example in examples {
            coverage::mark_covered(&plain, example, &mut covered, &options.budget())?;
        }
        warnings.extend(analysis.uncovered_rules(&covered));
    }
    Ok(Some(recognizer))
}

fn costly_ambiguity(
    recognizer: &Recognizer,
    grammar: &Grammar,
    source: &Source,
    budget: &Budget,
) -> Result<Option<Warning>, Error> {
    let automaton = recognizer.automaton();
    let Some(costly) = ambiguity::find(&automaton, recognizer.matcher()?, budget)? else {
        return Ok(None);
    };
    let module = automaton.modules.partition_point(|&first| first <= costly.state) - 1;
    let name = &recognizer.manifest().modules[module];
    let rule = grammar.rules.iter().find(|rule| rule.name == *name);
    let (ways, text) = (costly.ways, quoted(&costly.text));
    let message = format!(
        "steps are slow where a text can be read in many ways, such as the {ways} ways of {text}"
    );
    let warning = Warning::new("costly-ambiguity", message)
        .with_help("let the start of each alternative tell it from the others");
    Ok(Some(warning.at(source.locate(rule.unwrap_or(grammar.rule(grammar.start)).span))))
}

/// Like [`crate::compile`], which stops at the first error, but returns all that the grammar has.
pub(crate) fn compile(
    source: &Source,
    vocabulary: &Vocabulary,
    options: &CompileOptions,
) -> Result<Artifact, Vec<Error>> {
    crate::compile(source, vocabulary, options).map_err(|first| {
        let all = is_grammar_fault(&first).then(|| errors(source, vocabulary, options));
        all.filter(|all| !all.is_empty()).unwrap_or_else(|| vec![first])
    })
}

/// Whether `error` is a verdict on the grammar, and not a failure to reach one.
pub(crate) fn is_grammar_fault(error: &Error) -> bool {
    use ErrorKind::*;
    matches!(
        error.kind(),
        Syntax | UndefinedRule | DuplicateRule | EmptyLanguage | Unsupported | UnknownToken
    )
}

fn errors(source: &Source, vocabulary: &Vocabulary, options: &CompileOptions) -> Vec<Error> {
    let (budget, mut findings) = (&options.budget(), Findings::default());
    let mut context =
        Context { source, options: &options.grammar, budget, findings: &mut findings };
    let parsed = formats::parse(&mut context);
    let (Ok(grammar), []) = (&parsed, &findings.errors[..]) else {
        return findings.errors.into_iter().chain(parsed.err()).collect();
    };
    let input =
        automaton::Input { grammar, source, vocabulary: Some(vocabulary), inline: false, budget };
    automaton::build(&input, &mut findings).err().into_iter().chain(findings.errors).collect()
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
        let grammar =
            formats::parse(&mut Context { source, options: &options.grammar, budget, findings })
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
