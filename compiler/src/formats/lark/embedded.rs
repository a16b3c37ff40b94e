//! Grammars inside grammars: `%json`, `%lark`, and llguidance's list of named grammars.
//!
//! Each is lowered by itself, with its own ignored text and its own lexer.

use super::{MAX_NESTING, read, syntax_error};
use crate::error::{Error, ErrorKind, abridged};
use crate::formats::{Context, json_schema};
use crate::grammar::Grammar;
use crate::json::{Document, Value};
use crate::options::GrammarOptions;
use crate::source::{Source, Span};

/// What a grammar takes over from those around it.
#[derive(Clone, Copy)]
pub(super) struct Surroundings<'a> {
    /// Whether the lexer is compiled in.
    pub lexed: bool,
    depth: usize,
    /// The list that `@name` looks in, and its source.
    named: Option<(Value<'a>, &'a Source)>,
}

/// Reads a source that is one grammar, or `{"grammars": [ … ]}`, whose first is the main one.
pub(super) fn outermost(context: &mut Context<'_>, lexed: bool) -> Result<Grammar, Error> {
    let (source, around) = (context.source, Surroundings { lexed, depth: 0, named: None });
    let is_json = source.text().trim_start().starts_with('{');
    let document = is_json.then(|| Document::parse(source, context.budget).ok()).flatten();
    let list = document.as_ref().and_then(|document| document.root().get("grammars"));
    let Some(list) = list else { return read(context, whole(source), around) };
    let Some(first) = list.children().next().filter(|_| list.is_array()) else {
        let error = syntax_error("`grammars` must be a list of at least one grammar");
        return Err(error.at(source.locate(list.span())));
    };
    let inner = entry(context, first, Surroundings { named: Some((list, source)), ..around })?;
    let mut grammar = Grammar::default();
    let body = grammar.absorb(inner, first.span());
    grammar.start = grammar.add_rule("start", first.span(), body);
    Ok(grammar)
}

fn whole(source: &Source) -> Span {
    Span { start: 0, end: source.text().len() }
}

/// One of the named grammars, which lies in the context's source.
fn entry(
    context: &mut Context<'_>,
    entry: Value<'_>,
    around: Surroundings<'_>,
) -> Result<Grammar, Error> {
    if let Some(schema) = entry.get("json_schema") {
        return json(context, schema);
    }
    let Some((field, text)) = entry.get("lark_grammar").and_then(|it| Some((it, it.as_str()?)))
    else {
        let error = syntax_error("a grammar in this list has a `lark_grammar` or a `json_schema`");
        return Err(error.at(context.source.locate(entry.span())));
    };
    let source = &Source::new(format!("{}{}", context.source.name(), field.pointer()), text);
    read(&mut Context { source, findings: context.findings, ..*context }, whole(source), around)
}

pub(super) fn json(context: &mut Context<'_>, schema: Value<'_>) -> Result<Grammar, Error> {
    let mut grammar = Grammar::default();
    let body = json_schema::lower(context, &mut grammar, schema)?;
    grammar.start = grammar.add_rule("%json", schema.span(), body);
    Ok(grammar)
}

/// The grammar of the `%lark { … }` or the `@name` at `span`.
pub(super) fn inner(
    context: &mut Context<'_>,
    span: Span,
    around: Surroundings<'_>,
) -> Result<Grammar, Error> {
    let place = context.source.locate(span);
    if around.depth == MAX_NESTING {
        let message = format!("grammars lie more than {MAX_NESTING} deep in each other");
        return Err(Error::new(ErrorKind::Unsupported, message)
            .with_help("a grammar cannot contain itself; make it a rule")
            .at(place));
    }
    let around = Surroundings { depth: around.depth + 1, ..around };
    let written = &context.source.text()[span.start..span.end];
    let options = &GrammarOptions { start: None, ..context.options.clone() };
    let mut context = Context { options, findings: context.findings, ..*context };
    let Some(name) = written.strip_prefix('@') else {
        let start = span.start + written.find('{').unwrap_or_default() + 1;
        return read(&mut context, Span { start, end: span.end - 1 }, around);
    };
    let is_it = |entry: &Value<'_>| entry.get("name").and_then(Value::as_str) == Some(name);
    let found =
        around.named.and_then(|(list, source)| Some((list.children().find(is_it)?, source)));
    let Some((found, source)) = found else {
        let message = format!("there is no grammar named `{}`", abridged(name));
        return Err(Error::new(ErrorKind::UndefinedRule, message)
            .with_help("write it here as `%lark { … }` or `%json { … }`")
            .at(place));
    };
    entry(&mut Context { source, ..context }, found, around)
}
