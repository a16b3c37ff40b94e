//! What `cfgzip check` finds in a grammar, beyond what a compile does.

mod ambiguity;
mod compile;
pub(crate) mod coverage;
mod follow;
pub(crate) mod plain;
mod rules;
mod spelling;
#[cfg(test)]
mod tests;

pub(crate) use self::compile::{is_grammar_fault, warnings};
use self::plain::Plain;
use self::rules::Analysis;
use crate::error::{Error, ErrorKind, Findings, Warning};
use crate::formats::{self, Context, gbnf};
use crate::grammar::Grammar;
use crate::limits::Budget;
use crate::options::Format;
use crate::show::quoted;
use crate::{CompileOptions, Recognizer, Source};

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
    let mut context =
        Context { source, options: &options.grammar, budget, findings, vocabulary: None };
    let mut grammar = formats::parse(&mut context)?;
    if context.findings.errors.is_empty() {
        grammar = formats::as_written(&context)?.unwrap_or(grammar);
    }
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
        // Whether a call is required is the user's choice, and no oversight.
        if options.grammar.tools.tool_format.is_none() {
            warnings.extend(analysis.empty_output());
        }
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
        match coverage::covered_rules(&plain, examples, options) {
            Ok(covered) => warnings.extend(analysis.uncovered_rules(&covered)),
            // The examples can still be judged.
            Err(error) if matches!(error.kind(), ErrorKind::Limit { .. }) => {
                findings.errors.push(error)
            }
            Err(error) => return Err(error),
        }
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
