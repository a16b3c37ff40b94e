//! XGrammar's functions, such as `Token(1, 2)`.

use super::builder::Builder;
use super::{abridged, syntax_error};
use crate::error::{Error, ErrorKind};
use crate::grammar::{Expr, ExprId, TokenSet, TokenTerminal};
use crate::source::Span;

pub(super) const NAMES: [&str; 6] =
    ["Token", "ExcludeToken", "Regex", "Substring", "TagDispatch", "TokenTagDispatch"];

#[derive(Clone, Copy)]
pub(super) enum Scalar {
    Word(Span),
    String(Span),
}

pub(super) struct Argument {
    pub name: Option<Span>,
    pub values: Vec<Scalar>,
    pub is_tuple: bool,
}

impl Argument {
    /// The value, if this is a single one without a name.
    fn plain(&self) -> Option<Scalar> {
        self.values.first().copied().filter(|_| self.name.is_none() && !self.is_tuple)
    }
}

impl Builder<'_, '_> {
    pub fn function(&mut self, span: Span, arguments: &[Argument]) -> ExprId {
        let result = match self.slice(span) {
            "Token" => self.tokens(span, arguments, false),
            "ExcludeToken" => self.tokens(span, arguments, true),
            name => {
                let message = format!("XGrammar's `{name}` is not supported in GBNF");
                let help =
                    "give the regular expression or the structural tag that it was made from";
                Err(Error::new(ErrorKind::Unsupported, message).with_help(help))
            }
        };
        result.unwrap_or_else(|error| {
            self.report(span, error);
            let values = arguments.iter().flat_map(|argument| &argument.values);
            self.stand_in(values.map(|&(Scalar::Word(span) | Scalar::String(span))| span))
        })
    }

    fn tokens(&mut self, span: Span, ids: &[Argument], negated: bool) -> Result<ExprId, Error> {
        let name = self.slice(span);
        let id = |argument: &Argument| match argument.plain() {
            Some(Scalar::Word(word) | Scalar::String(word)) => {
                let word = self.slice(word);
                let not_an_id = |_| syntax_error(format!("`{}` is not a token id", abridged(word)));
                word.parse().map(|id| (id, id)).map_err(not_an_id)
            }
            None => Err(syntax_error(format!("`{name}` takes only token ids"))),
        };
        if ids.is_empty() {
            return Err(syntax_error(format!("`{name}` needs at least one token id")));
        }
        let tokens = TokenSet::Ids(ids.iter().map(id).collect::<Result<_, _>>()?);
        Ok(self.grammar.add(Expr::Token(Box::new(TokenTerminal { tokens, negated, span }))))
    }
}
