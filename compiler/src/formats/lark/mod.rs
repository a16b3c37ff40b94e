//! Lark, with llguidance's additions.
//!
//! Each statement is parsed by itself, so that a mistake in one hides nothing in the others. Names
//! are then gathered and checked, and only a grammar without faults is lowered.

mod ast;
mod choices;
mod explain;
mod lexer;
mod library;
mod reader;
mod rules;
mod symbols;
mod terminals;

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, reason = "generated code")]
    syntax,
    "/formats/lark/syntax.rs"
);

use self::ast::{Change, Definition, Statement};
use self::lexer::{Lexeme, Lexer};
use self::reader::Reader;
use self::symbols::Symbols;
use super::lookalike::{LARK_RULE_FORM, other_format};
use super::{Context, MOST_FINDINGS, syntax_error};
use crate::error::Error;
use crate::grammar::Grammar;
use crate::options::Format;
use crate::regular::Tree;
use crate::source::Span;

pub(super) fn parse(context: &mut Context<'_>) -> Result<Grammar, Error> {
    let (source, errors_before) = (context.source, context.findings.errors.len());
    let mut lexer = Lexer::new(source, context.budget);
    let mut reader = Reader { context, items: Vec::new(), tree: Tree::default() };
    let mut statements = Vec::new();
    while reader.context.findings.errors.len() < MOST_FINDINGS {
        let lexemes = lexer.statement()?;
        if lexemes.is_empty() {
            break;
        }
        statements.extend(parse_statement(&mut reader, &lexemes));
    }
    let symbols = Symbols::gather(&mut reader, statements, &lexer.documents)?;
    if reader.context.findings.errors.len() > errors_before {
        // What is wrong with a text in another format is only that.
        let start = source.text().len() - source.text().trim_start().len();
        let other = other_format(&source.text()[start..], Format::Lark);
        let Some(error) =
            other.filter(|_| !symbols.by_name.contains_key(start_name(reader.context)))
        else {
            return Ok(Grammar::default());
        };
        reader.context.findings.errors.truncate(errors_before);
        return Err(error.at(source.locate(Span { start, end: start })));
    }
    if symbols.list.is_empty() {
        let error = syntax_error("the grammar is empty").with_help(LARK_RULE_FORM);
        return Err(error.at(source.locate(Span::default())));
    }
    rules::lower(&mut reader, &symbols, &lexer.documents)
}

fn parse_statement(reader: &mut Reader<'_, '_>, lexemes: &[(Lexeme, Span)]) -> Option<Statement> {
    let located = lexemes.iter().map(|&(lexeme, span)| (span.start, lexeme, span.end));
    let failure = match syntax::StatementParser::new().parse(reader, located) {
        Ok(statement) => return Some(statement),
        Err(failure) => failure,
    };
    let (span, error) = explain::failure(reader.context.source.text(), lexemes, &failure);
    reader.context.report(span, error);
    // A broken rule keeps its name, so that its uses are not reported as well.
    let head = lexemes.iter().skip_while(|(it, _)| matches!(it, Lexeme::Question | Lexeme::Bang));
    let &(_, name) = head.take(1).find(|(lexeme, _)| *lexeme == Lexeme::Name)?;
    let definition =
        Definition { name, parameters: Vec::new(), attributes: Vec::new(), body: 0..0 };
    let has_colon = lexemes.iter().any(|&(lexeme, _)| lexeme == Lexeme::Colon);
    has_colon.then_some(Statement::Define(Change::New, definition))
}

fn start_name<'c>(context: &Context<'c>) -> &'c str {
    context.options.start.as_deref().unwrap_or("start")
}
