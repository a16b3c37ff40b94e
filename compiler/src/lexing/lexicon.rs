//! What a front end says about its terminals.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::grammar::{Expr, ExprId, Grammar};
use crate::options::Lexer;
use crate::regular::{NodeId, Tree};
use crate::source::Span;

pub(crate) struct Lexicon<'t> {
    pub tree: &'t Tree,
    pub lexer: Lexer,
    pub terminals: Vec<Terminal>,
    /// The expressions in the rules that stand for a terminal, with any ignored text before it.
    pub leaves: FxHashMap<ExprId, u32>,
    /// Whether ignored text is one match, and not any number.
    pub ignore_once: bool,
    /// In a grammar with indentation, the terminal that ends a line.
    pub line_break: Option<u32>,
}

pub(crate) struct Terminal {
    pub name: String,
    pub span: Span,
    /// Its texts, wherever they stand.
    pub expr: ExprId,
    pub kind: Kind,
}

pub(crate) enum Kind {
    Pattern(Pattern),
    /// A grammar of its own. The lexer sees only its first character.
    Embedded,
    /// A whole token. To the lexer, one text ends before it and another starts after it.
    Token,
    Indent,
    Dedent,
}

#[derive(Clone)]
pub(crate) struct Pattern {
    pub node: NodeId,
    /// Whether a lookaround sees text before or after the match.
    pub looks_outside: bool,
    /// Whether it wins as soon as it matches.
    pub lazy: bool,
    pub ignored: bool,
    pub priority: i64,
    /// The text of a string, which may be a keyword among the matches of a regex.
    pub string: Option<String>,
    /// The fewest and the most characters in a match.
    pub widths: (u64, Option<u64>),
    /// The length of the pattern as Lark would spell it.
    pub length: u64,
}

impl Lexicon<'_> {
    pub(super) fn pattern(&self, terminal: u32) -> Option<&Pattern> {
        match &self.terminals[terminal as usize].kind {
            Kind::Pattern(pattern) => Some(pattern),
            _ => None,
        }
    }

    pub(super) fn patterns(&self) -> impl Iterator<Item = (u32, &Pattern)> {
        (0..self.terminals.len() as u32).filter_map(|id| Some((id, self.pattern(id)?)))
    }

    pub(super) fn is_longest(&self) -> bool {
        self.lexer == Lexer::LongestMatch
    }

    /// Whether the lexer may refuse a text that fits the rules, which begin with `start`.
    pub fn restricts(&self, grammar: &Grammar, start: ExprId) -> bool {
        // A list of choices has nothing to cut.
        let is_choices = matches!(grammar.expr(start), &Expr::Rule(rule)
            if matches!(grammar.expr(grammar.rule(rule).body), Expr::Choice(items)
                if items.iter().all(|item| self.leaves.contains_key(item))));
        let has_cuts = !is_choices || self.patterns().any(|(_, pattern)| pattern.ignored);
        (self.is_longest() && has_cuts)
            || self.line_break.is_some()
            || self.patterns().any(|(_, pattern)| pattern.lazy || pattern.looks_outside)
    }

    /// Whether Lark itself has terminals of all these kinds.
    pub(super) fn suits_lark(&self) -> bool {
        self.terminals.iter().all(|terminal| match &terminal.kind {
            Kind::Pattern(pattern) => !pattern.lazy && pattern.widths.0 > 0,
            Kind::Embedded | Kind::Token => false,
            Kind::Indent | Kind::Dedent => true,
        })
    }

    /// Sorts patterns as Lark tries them.
    pub(super) fn rank(&self, terminal: u32) -> impl Ord + '_ {
        let name = &self.terminals[terminal as usize].name;
        let size = |it: &Pattern| (it.priority, it.widths.1.unwrap_or(u64::MAX), it.length);
        (Reverse(self.pattern(terminal).map(size)), name.starts_with(['"', '\'', '/']), name)
    }
}
